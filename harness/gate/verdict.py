"""Tests one case against its baseline entry."""

import math
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from scipy import special

from harness.gate.baseline import Entry, relative_time
from harness.gate.statistics import Statistic, statistics_of
from harness.results.record import Record

# The chance that normal noise flags an unchanged method, shared among all of a run's comparisons.
FALSE_ALARM_RATE = 0.001
KINDS = ("worse", "better", "changed")

# Real noise has rare extremes that no baseline saw, so a loss must return under two of three more seeds.
_RETRIES, _RETURNS = 3, 2
_RETRY_STRIDE = 1_000_003
# Improving a simulator nearly always costs some minor figure. Gains this many times the losses excuse it.
_OUTWEIGHED_BY = 3
# Costs this small are noise.
_SECONDS_RESOLUTION = 0.1
_MIB_RESOLUTION = 20.0


class Move(NamedTuple):
    """A figure that is no longer where the baseline has it."""

    kind: str
    sentence: str


def compare(record: Record, entry: Entry, cases_in_run: int) -> dict[str, Move]:
    """Return the figures that moved further than seeds explain, the clearest first.

    The margin is a prediction interval for one more seed, by Student's t with Bonferroni's correction.
    """
    tail = FALSE_ALARM_RATE / (2 * cases_in_run * len(entry.figures))
    reach = -special.stdtrit(entry.seeds - 1, tail) * math.sqrt(1 + 1 / entry.seeds)
    watched = statistics_of(record)
    moves, clarity, losses = {}, {}, {}
    for name, (old, sd) in entry.figures.items():
        score = name.partition(".")[0]
        if name not in watched:
            reason = record.missing.get(score, "it could not be computed")
            moves[name] = Move("worse", f"{name} is in the baseline but has no value now: {reason}")
            clarity[name] = math.inf
            continue
        new = watched[name]
        margin = max(reach * sd, new.resolution)
        if abs(new.value - old) > margin:
            loss = abs(new.value - new.ideal) - abs(old - new.ideal)
            kind = "worse" if loss > margin else "better" if loss < -margin else "changed"
            moves[name], clarity[name] = (
                Move(kind, f"{score}: {_sentence(old, new)}"),
                abs(new.value - old) / margin,
            )
            if new.role == "summary":
                losses[name] = loss / new.resolution

    lost, gained = (sum(max(sign * loss, 0) for loss in losses.values()) for sign in (1, -1))
    if gained > _OUTWEIGHED_BY * lost:
        moves |= {
            name: moves[name]._replace(kind="changed") for name in losses if moves[name].kind == "worse"
        }
    # A score says that something moved; the other figures say what, so they come first.
    return {name: moves[name] for name in sorted(moves, key=lambda name: ("." not in name, -clarity[name]))}


def confirmed(
    moves: dict[str, Move], seed: int, moves_under: Callable[[int], dict[str, Move]]
) -> dict[str, Move]:
    """Return `moves` without the losses that other seeds do not repeat. It stops once the case must fail."""
    suspects = {name for name, move in moves.items() if move.kind == "worse"}
    returns: Counter[str] = Counter()
    for retry in range(1, _RETRIES + 1):
        most = max(returns.values(), default=0)
        if not suspects or most >= _RETURNS or most + _RETRIES - retry + 1 < _RETURNS:
            break
        again = moves_under(seed + retry * _RETRY_STRIDE)
        returns.update(name for name in suspects if name in again and again[name].kind == "worse")
    return {name: move for name, move in moves.items() if name not in suspects or returns[name] >= _RETURNS}


def cost_regressions(
    record: Record, entry: Entry, time_factor: float | None, memory_factor: float | None
) -> dict[str, Move]:
    """Return each opted-in cost that exceeds that many times the baseline's."""
    found = {}
    if time_factor:
        new = relative_time(record)
        if new is None or entry.time is None or not record.yardstick_seconds:
            found["time"] = "it is not measured under --sc-in-process, which this run or the baseline used"
        elif (new - time_factor * entry.time) * record.yardstick_seconds > _SECONDS_RESOLUTION:
            expected = entry.time * record.yardstick_seconds
            found["time"] = (
                f"CPU time rose to {record.cpu_seconds:.3g} s, from what would be {expected:.3g} s on "
                f"this machine; {time_factor:g} times that is allowed"
            )
    if memory_factor and (record.peak_rss_mib or 0) - memory_factor * entry.peak_rss_mib > _MIB_RESOLUTION:
        found["memory"] = (
            f"the peak rose to {record.peak_rss_mib:,.0f} MiB, from {entry.peak_rss_mib:,.0f} MiB; "
            f"{memory_factor:g} times that is allowed"
        )
    return {cost: Move("worse", f"{cost}: {sentence}") for cost, sentence in found.items()}


def _sentence(old: float, new: Statistic) -> str:
    direction = "rose" if new.value > old else "fell"
    if new.role == "score":
        return f"{new.description} {direction} from {old:.3f} to {new.value:.3f}"
    size = f" {abs(new.value / old - 1):.0%}," if old > new.resolution and new.value >= 0 else ""
    values = f"from {_number(old)} to {_number(new.value)} (real: {_number(new.ideal)})"
    return f"{new.description} {direction}{size} {values}"


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
