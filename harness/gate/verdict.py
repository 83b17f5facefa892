"""Tests one case against its baseline entry."""

import math

from scipy import special

from harness.gate.baseline import Entry, relative_time
from harness.gate.statistics import Statistic, statistics_of
from harness.results.record import Record

# The chance that an unchanged method fails a run, shared among all of the run's comparisons.
FALSE_ALARM_RATE = 0.001

# Costs this small are noise.
_SECONDS_RESOLUTION = 0.1
_MIB_RESOLUTION = 20.0


def compare(record: Record, entry: Entry, cases_in_run: int) -> dict[str, list[str]]:
    """Sort the figures that moved further than seeds explain into ``worse``, ``better`` and ``changed``.

    The margin is a prediction interval for one more seed, by Student's t with Bonferroni's correction.
    """
    tail = FALSE_ALARM_RATE / (2 * cases_in_run * len(entry.figures))
    reach = -special.stdtrit(entry.seeds - 1, tail) * math.sqrt(1 + 1 / entry.seeds)
    watched = statistics_of(record)
    moves: list[tuple[float, str, str]] = []
    for name, (old, sd) in entry.figures.items():
        score = name.partition(".")[0]
        if name not in watched:
            reason = record.missing.get(score, "it could not be computed")
            moves.append((math.inf, "worse", f"{name} is in the baseline but has no value now: {reason}"))
            continue
        new = watched[name]
        margin = max(reach * sd, new.resolution)
        if abs(new.value - old) > margin:
            loss = abs(new.value - new.ideal) - abs(old - new.ideal)
            kind = "worse" if loss > margin else "better" if loss < -margin else "changed"
            moves.append((abs(new.value - old) / margin, kind, f"{score}: {_sentence(old, new)}"))
    moves.sort(reverse=True)
    return {
        kind: [text for _, found, text in moves if found == kind] for kind in ("worse", "better", "changed")
    }


def cost_regressions(
    record: Record, entry: Entry, time_factor: float | None, memory_factor: float | None
) -> list[str]:
    """Return a sentence for each opted-in cost that exceeds that many times the baseline's."""
    found = []
    if time_factor:
        new = relative_time(record)
        if new is None or entry.time is None or not record.yardstick_seconds:
            found.append(
                "time: it is not measured under --sc-in-process, which this run or the baseline used"
            )
        elif (new - time_factor * entry.time) * record.yardstick_seconds > _SECONDS_RESOLUTION:
            expected = entry.time * record.yardstick_seconds
            found.append(
                f"time: CPU time rose to {record.cpu_seconds:.3g} s, from what would be {expected:.3g} s on "
                f"this machine; {time_factor:g} times that is allowed"
            )
    if memory_factor and (record.peak_rss_mib or 0) - memory_factor * entry.peak_rss_mib > _MIB_RESOLUTION:
        found.append(
            f"memory: the peak rose to {record.peak_rss_mib:,.0f} MiB, from {entry.peak_rss_mib:,.0f} MiB; "
            f"{memory_factor:g} times that is allowed"
        )
    return found


def _sentence(old: float, new: Statistic) -> str:
    direction = "rose" if new.value > old else "fell"
    if new.is_score:
        return f"{new.description} {direction} from {old:.3f} to {new.value:.3f}"
    size = f" {abs(new.value / old - 1):.0%}," if old > new.resolution and new.value >= 0 else ""
    values = f"from {_number(old)} to {_number(new.value)} (real: {_number(new.ideal)})"
    return f"{new.description} {direction}{size} {values}"


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
