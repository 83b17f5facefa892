"""Chu et al.'s cases: which procedures meet which scenarios."""

from collections.abc import Iterator
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np
from anndata import AnnData

from harness.data.catalogue import CATALOGUE
from harness.data.fingerprint import fingerprint
from harness.data.scenarios import QUICK_SCENARIOS, SCENARIOS, Scenario, scenarios_for
from harness.methods import invoke, registry
from harness.methods.contract import BATCH, EMBEDDING, LABEL, Method
from harness.metrics.scores import Scores
from harness.numerics.matrices import Matrix
from harness.scoring.integration import NO_GENES, IntegrationReference, scored_space
from harness.scoring.picture import picture
from harness.suites.plan import Plan, takes_part
from harness.suites.settings import Settings
from harness.suites.sources import Source, credit, users_data


class Draw:
    """One draw of a scenario: its counts, and the unadjusted side that every result is scored beside."""

    def __init__(self, scenario: Scenario, seed: int) -> None:
        data = scenario.draw(seed)
        self._reference = IntegrationReference(data)
        self._obs = data.obs
        # The labels and the true differences stay in this process.
        self.counts = AnnData(data.X, obs=data.obs[[BATCH]], var=data.var[[]])
        self.fingerprint = fingerprint(data, BATCH, LABEL)
        self.origin = self.fingerprint if seed == 0 else _first_fingerprint(scenario)
        self.about = {"cells": data.n_obs, "genes": data.n_vars}
        self.notes: list[str] = []

    def score(self, result: AnnData) -> Scores:
        """Score what :func:`correct` returned."""
        scores = self._reference.score(result)
        scores.details["picture"] = picture(result.obsm[EMBEDDING], self._obs)
        return scores


def correct(method: Method, rng: np.random.Generator, data: AnnData, normalized: Matrix | None) -> AnnData:
    """Correct batches, then find the scored space off the clock, on the child's fixed number of threads."""
    result = invoke.integrate(method, rng, data, normalized)
    result.obsm[EMBEDDING] = scored_space(result, data.obs[BATCH].to_numpy())
    return result


def plans(study: str, settings: Settings) -> Iterator[Plan]:
    """Yield every procedure in every draw of every scenario."""
    entrants = [p for p in registry.procedures() if takes_part(p.parts, settings.profile, settings.named)]
    for scenario, about in _scenarios(settings):
        load = partial(_draw, scenario)
        for seed in settings.seeds(1, gated=True):
            for procedure in entrants:
                no_genes = ("tpr", "tnr") if procedure.integrator.output == "embedding" else ()
                ruled_out = dict.fromkeys(no_genes, NO_GENES)
                yield Plan(
                    "denoising",
                    study,
                    procedure.parts,
                    scenario.dataset,
                    scenario.id,
                    seed,
                    load,
                    about,
                    ruled_out,
                )


def why_no_batches(source: Source) -> str | None:
    """Return why a user's dataset has no denoising cases, or None."""
    data = source.read()
    if BATCH not in data.obs:
        return data.uns.get("batch_problem") or "It has no batches; name their column with --sc-batch."
    return None if data.obs[BATCH].nunique() > 1 else "It has only one batch."


def _scenarios(settings: Settings) -> Iterator[tuple[Scenario, dict[str, Any]]]:
    if own := users_data(settings):
        pairs = [
            (s, source.about)
            for source in own
            if not why_no_batches(source)
            for s in scenarios_for(source.name, source.read())
        ]
    else:
        chosen = SCENARIOS if settings.profile == "paper" else QUICK_SCENARIOS
        pairs = [(s, credit(s.dataset) if s.dataset in CATALOGUE else {"synthetic": True}) for s in chosen]
    for scenario, about in pairs:
        facts = ("batch_effect", "situation", "description", "stand_in")
        yield scenario, about | {fact: getattr(scenario, fact) for fact in facts}


_draw = lru_cache(maxsize=1)(Draw)


@cache
def _first_fingerprint(scenario: Scenario) -> str:
    return fingerprint(scenario.draw(0), BATCH, LABEL)
