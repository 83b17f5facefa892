"""Fixed lower bounds on scores."""

import re
from dataclasses import dataclass

from harness.errors import InputError
from harness.methods.registry import suggest
from harness.metrics.declared import METRICS
from harness.results.record import Record


@dataclass(frozen=True)
class Floor:
    """The least value of one score, for one method or, without one, for every method but the controls."""

    method: str | None
    score: str
    least: float

    @classmethod
    def parse(cls, text: str) -> "Floor":
        """Read ``[method:]score >= value``."""
        match = re.fullmatch(r"(?:([\w+]+) *: *)?(\w+) *>= *(-?\d*\.?\d+)", text.lower())
        if not match:
            raise InputError(f"The floor {text!r} cannot be read. Write it as in: mysim:library_size >= 0.9")
        if match[2] not in METRICS:
            raise InputError(f"The floor {text!r} names no score. {suggest(match[2], list(METRICS))}")
        return cls(match[1], match[2], float(match[3]))

    @property
    def study(self) -> str:
        """The kind of case that gives its score."""
        aspect = METRICS[self.score].aspect
        return aspect if aspect in ("properties", "signals") else "denoising"

    def applies_to(self, record: Record) -> bool:
        """Whether the case is held to it. One for every method spares the scores that are ruled out."""
        if record.study != self.study:
            return False
        if self.method is None:
            return not record.is_control and (self.score in record.scores or record.failed)
        return self.method == record.method

    def breach(self, record: Record) -> str | None:
        """Return how a case that it applies to falls short, or None."""
        if self.score not in record.scores:
            reason = record.missing.get(self.score, "this data does not give it")
            return f"{self.score} has a floor of {self.least:g} but no value: {reason}"
        if (value := record.scores[self.score]) < self.least:
            return f"{self.score}: the score {value:.3f} is below its floor of {self.least:g}"
        return None
