"""Many zero-inflated negative binomial regressions that share one design, solved by Newton's method.

The work is done in single precision, on blocks small enough to stay in the processor's cache.
"""

from collections.abc import Iterator

import numpy as np
from numba import njit
from scipy import sparse

from harness.numerics.parallel import blocks, thread_map

_CHUNK_VALUES = 2**21
_BLOCK_VALUES = 2**15
_MAX_STEPS = 40
_LONGEST_STEP = 3.0
# A row is finished when Newton's method promises less than this much log-likelihood, plus this share of it.
_SMALL_GAIN, _SMALL_SHARE = 1e-3, 1e-6


class ZinbRegression:
    """Row *i* of `counts` has log mean ``coefficients[i] @ mean_design``, and likewise a dropout logit.

    Log-likelihoods here leave out the terms that depend on the counts and the size alone.
    An infinite size means Poisson counts.
    """

    def __init__(self, counts: sparse.csr_matrix, mean_design: np.ndarray, zero_design: np.ndarray) -> None:
        self._counts = counts
        self._designs = np.ascontiguousarray([mean_design, zero_design], np.float32)
        self._chunks = blocks(counts.shape[0], max(_CHUNK_VALUES // counts.shape[1], 1))

    def log_likelihood(self, coefficients: np.ndarray, size: float) -> float:
        """Return the sum over all rows."""

        def total(rows: slice) -> float:
            counts = self._counts[rows].toarray()
            terms = self._terms(counts, np.arange(len(counts)), coefficients[rows], size)
            return sum(values.sum() for _, values, _ in terms)

        return sum(thread_map(total, self._chunks))

    def maximize(self, start: np.ndarray, ridge: np.ndarray, size: float) -> tuple[np.ndarray, float]:
        """Return each row's best coefficients, and the penalised log-likelihood of all rows.

        The first ``len(ridge)`` coefficients are fitted, each at a cost of ``ridge · coefficient² / 2``.
        The others are offsets, and stay as they are.
        """
        moments = _Moments(self._designs[:, : len(ridge)])

        def solve(rows: slice) -> tuple[np.ndarray, np.ndarray]:
            return self._newton(self._counts[rows].toarray(), start[rows], ridge, size, moments)

        coefficients, values = zip(*thread_map(solve, self._chunks), strict=True)
        return np.vstack(coefficients), float(np.concatenate(values).sum())

    def _newton(
        self, counts: np.ndarray, start: np.ndarray, ridge: np.ndarray, size: float, moments: "_Moments"
    ) -> tuple[np.ndarray, np.ndarray]:
        n_free = len(ridge)
        best, best_value = start.copy(), np.full(len(start), -np.inf)
        step, promise = np.zeros((len(start), n_free)), np.zeros(len(start))
        active = np.arange(len(start))
        for _ in range(_MAX_STEPS):
            trial = best[active]
            trial[:, :n_free] += step[active]
            value, sums = np.empty(len(active)), np.empty((len(active), moments.width))
            for rows, value[rows], derivatives in self._terms(counts, active, trial, size):
                sums[rows] = moments.reduce(derivatives)
            value -= trial[:, :n_free] ** 2 @ ridge / 2

            better = value > best_value[active]
            moved, overshot = active[better], active[~better]
            best[moved], best_value[moved] = trial[better], value[better]
            gradient, information = moments.assemble(sums[better])
            gradient -= ridge * best[moved, :n_free]
            step[moved] = _ascent(gradient, information + np.diag(ridge))
            promise[moved] = (gradient * step[moved]).sum(1) / 2
            step[overshot] /= 3
            promise[overshot] /= 3

            active = active[promise[active] > _SMALL_GAIN + _SMALL_SHARE * np.abs(best_value[active])]
            if not len(active):
                break
        # A short last step is safe to take unchecked.
        short = np.abs(step).max(1) < 0.1
        best[short, :n_free] += step[short]
        return best, best_value

    def _terms(
        self, counts: np.ndarray, chosen: np.ndarray, coefficients: np.ndarray, size: float
    ) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        """Yield blocks of the `chosen` rows: their place, their log-likelihoods, and `_derivatives`."""
        coefficients = coefficients.astype(np.float32)
        for rows in blocks(len(chosen), max(_BLOCK_VALUES // counts.shape[1], 1)):
            block = counts[chosen[rows]]
            # The limits keep every product below within single precision's normal range.
            log_mean = (coefficients[rows] @ self._designs[0]).clip(-30, 25)
            odds = np.exp((coefficients[rows] @ self._designs[1]).clip(-20, 20))
            mean = np.exp(log_mean)
            if np.isinf(size):
                log_p0, log_per_count = -mean, log_mean
            else:
                log_p0, log_per_count = -size * np.log1p(mean / size), -np.log1p(size / mean)
            p0 = np.exp(log_p0.clip(-50, 0))
            out = np.empty((7, *block.shape), np.float32)
            _derivatives(block, mean, odds, p0, log_p0, log_per_count, np.float32(1 / size), out)
            yield rows, (np.log(out[5]) + out[6]).sum(1), out[:5]


class _Moments:
    """Turns derivatives by the two predictors into each row's gradient and information matrix."""

    def __init__(self, designs: np.ndarray) -> None:
        self._n_free = designs.shape[1]
        self._used = [np.flatnonzero(design.any(1)) for design in designs]
        mean, zero = (design[used] for design, used in zip(designs, self._used, strict=True))
        pairs = ((mean, mean), (mean, zero), (zero, zero))
        products = [(left[:, None] * right).reshape(-1, designs.shape[2]) for left, right in pairs]
        self._factors = [mean, zero, *products]
        self._ends = np.cumsum([len(factor) for factor in self._factors])
        self.width = self._ends[-1]

    def reduce(self, derivatives: np.ndarray) -> np.ndarray:
        return np.hstack([term @ factor.T for term, factor in zip(derivatives, self._factors, strict=True)])

    def assemble(self, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean, zero = self._used
        by_mean, by_zero, *second = np.split(sums, self._ends[:-1], axis=1)
        gradient = np.zeros((len(sums), self._n_free))
        gradient[:, mean] += by_mean
        gradient[:, zero] += by_zero
        half = np.zeros((len(sums), self._n_free, self._n_free))
        places = ((mean, mean, 0.5), (mean, zero, 1), (zero, zero, 0.5))
        for (left, right, share), values in zip(places, second, strict=True):
            half[:, left[:, None], right] += share * values.reshape(len(sums), len(left), len(right))
        return gradient, half + half.transpose(0, 2, 1)


def _ascent(gradient: np.ndarray, information: np.ndarray) -> np.ndarray:
    """Return Newton steps. A mixture is not concave, so curvatures count by their absolute value."""
    curvatures, axes = np.linalg.eigh(information)
    lengths = np.einsum("rij,ri->rj", axes, gradient) / np.abs(curvatures).clip(1e-8)
    return np.einsum("rij,rj->ri", axes, lengths.clip(-_LONGEST_STEP, _LONGEST_STEP))


@njit(cache=True, nogil=True, error_model="numpy")
def _derivatives(
    counts: np.ndarray,
    mean: np.ndarray,
    odds: np.ndarray,
    p0: np.ndarray,
    log_p0: np.ndarray,
    log_per_count: np.ndarray,
    dispersion: np.float32,
    out: np.ndarray,
) -> None:
    """Fill `out` with two scores, three informations, and *a* and *b* of the log-likelihood ln *a* + *b*."""
    zero, one = np.float32(0), np.float32(1)
    for i in range(counts.shape[0]):
        # Several short loops, since the compiler vectorises only those that touch few arrays.
        dropped = out[1, i]
        for j in range(counts.shape[1]):
            mixture = odds[i, j] + p0[i, j]
            posterior = odds[i, j] / mixture
            dropped[j] = posterior if counts[i, j] == zero else zero
            out[5, i, j] = (mixture if counts[i, j] == zero else one) / (one + odds[i, j])
        for j in range(counts.shape[1]):
            positive = counts[i, j] * log_per_count[i, j] + log_p0[i, j]
            out[6, i, j] = zero if counts[i, j] == zero else positive
        for j in range(counts.shape[1]):
            count, posterior = counts[i, j], dropped[j]
            damping = one / (one + dispersion * mean[i, j])
            score = (count - mean[i, j]) * damping
            curvature = mean[i, j] * damping * damping * (one + dispersion * count)
            out[0, i, j] = (one - posterior) * score
            out[2, i, j] = (one - posterior) * (curvature - posterior * score * score)
            out[3, i, j] = (one - posterior) * posterior * score
        for j in range(counts.shape[1]):
            kept, posterior = one / (one + odds[i, j]), dropped[j]
            out[4, i, j] = odds[i, j] * kept * kept - posterior * (one - posterior)
            dropped[j] = posterior - odds[i, j] * kept
