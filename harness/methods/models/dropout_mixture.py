"""The gamma–normal mixture of dropouts and expression that scDesign takes from scImpute (Li and Li 2018)."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from harness.numerics.parallel import blocks

# Expression is log₁₀(normalised count + OFFSET), so that a zero lies inside the gamma's support.
OFFSET = 1.01
ZERO = float(np.log10(OFFSET))

_MAX_SHAPE = 20.0
_MAX_ROUNDS = 101
# The original stops once the squared gain in log₁₀ likelihood is at most ½.
_SMALLEST_GAIN = np.sqrt(0.5) * np.log(10)
_BLOCK_VALUES = 2**20


@dataclass(frozen=True)
class DropoutMixture:
    """The fit of each gene, which is NaN where it failed, and each cell's share of certain dropouts."""

    dropout_rate: np.ndarray
    mean: np.ndarray
    sd: np.ndarray
    cell_dropout_rate: np.ndarray


def fit_dropout_mixture(normalised: sparse.csr_matrix) -> DropoutMixture:
    """Fit each gene by EM, and reduce it to one normal unless a Bonferroni-corrected test needs both parts.

    A gene fails where its normal part has no spread, as when it is detected in fewer than two cells.
    """
    n_cells, n_genes = normalised.shape
    columns = normalised.tocsc()
    fits, dropouts = [], np.zeros(n_cells)
    for genes in blocks(n_genes, max(1, _BLOCK_VALUES // n_cells)):
        block = columns[:, genes]
        entries = _Entries.of(block)
        # Failures are carried as NaN.
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            fit, posterior = _fit(entries, level=0.05 / n_genes)
        positive, zero = np.split(posterior > 0.99, [block.nnz])
        corrections = positive.astype(float) - zero[entries.genes[: block.nnz]]
        dropouts += zero.sum() + np.bincount(block.indices, corrections, n_cells)
        fits.append(fit)
    rate, mean, sd = np.hstack(fits)
    return DropoutMixture(rate, mean, sd, dropouts / n_genes)


@dataclass(frozen=True)
class _Entries:
    """The values of some genes: each positive one, and then one entry per gene for all its zeros."""

    genes: np.ndarray
    values: np.ndarray
    times: np.ndarray
    n_genes: int

    @classmethod
    def of(cls, columns: sparse.csc_matrix) -> "_Entries":
        n_cells, n_genes = columns.shape
        detected = np.diff(columns.indptr)
        return cls(
            np.concatenate([np.repeat(np.arange(n_genes), detected), np.arange(n_genes)]),
            np.concatenate([np.log10(columns.data + OFFSET), np.full(n_genes, ZERO)]),
            np.concatenate([np.ones(columns.nnz), n_cells - detected]),
            n_genes,
        )

    def only(self, wanted: np.ndarray) -> "_Entries":
        kept = wanted[self.genes]
        return _Entries(self.genes[kept], self.values[kept], self.times[kept], self.n_genes)

    def total(self, terms: np.ndarray | float) -> np.ndarray:
        return np.bincount(self.genes, self.times * terms, self.n_genes)

    def moments(self, weights: np.ndarray | float, ddof: int = 0) -> tuple[np.ndarray, np.ndarray]:
        weight = self.total(weights)
        mean = self.total(weights * self.values) / weight
        sd = np.sqrt(self.total(weights * (self.values - mean[self.genes]) ** 2) / (weight - ddof))
        return mean, np.where(sd > 1e-12, sd, np.nan)

    def log_normal(self, mean: np.ndarray, sd: np.ndarray) -> np.ndarray:
        scores = (self.values - mean[self.genes]) / sd[self.genes]
        return -(scores**2) / 2 - np.log(sd * np.sqrt(2 * np.pi))[self.genes]


def _fit(entries: _Entries, level: float) -> tuple[np.ndarray, np.ndarray]:
    """Return rows of dropout rates, means and standard deviations, and each entry's chance of dropout."""
    is_positive = entries.values > ZERO
    zero_fraction = entries.total(~is_positive) / entries.total(1)
    ones = np.ones(entries.n_genes)
    start = np.where(zero_fraction > 0, zero_fraction, 0.01), ones / 2, ones, *entries.moments(is_positive, 1)
    parameters = np.array(start)

    active, part = np.ones(entries.n_genes, dtype=bool), entries
    posterior, previous = _expectation(part, parameters)[0], np.zeros(entries.n_genes)
    for _ in range(_MAX_ROUNDS):
        parameters[:, active] = _maximisation(part, posterior)[:, active]
        posterior, likelihood = _expectation(part, parameters)
        active &= np.abs(likelihood - previous) > _SMALLEST_GAIN
        if not active.any():
            break
        part, posterior, previous = part.only(active), posterior[active[part.genes]], likelihood

    posterior, likelihood = _expectation(entries, parameters)
    mean, sd = entries.moments(1, ddof=1)
    gain = likelihood - entries.total(entries.log_normal(mean, sd))
    is_normal = special.chdtrc(1, np.maximum(2 * gain, 0)) >= level
    fit = np.where(is_normal, [0 * ones, mean, sd], parameters[[0, 3, 4]])
    return np.where(np.isfinite(likelihood), fit, np.nan), np.where(is_normal[entries.genes], 0, posterior)


def _expectation(entries: _Entries, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each entry's chance of being a dropout, and each gene's log-likelihood."""
    share, shape, rate, mean, sd = parameters
    genes, values = entries.genes, entries.values
    constant = np.log(share) + shape * np.log(rate) - special.gammaln(shape)
    dropout = constant[genes] + (shape - 1)[genes] * np.log(values) - rate[genes] * values
    either = np.logaddexp(dropout, np.log1p(-share)[genes] + entries.log_normal(mean, sd))
    return np.exp(dropout - either), entries.total(either)


def _maximisation(entries: _Entries, posterior: np.ndarray) -> np.ndarray:
    weight = entries.total(posterior)
    average = entries.total(posterior * entries.values) / weight
    # The gamma's shape solves ln(shape) − digamma(shape) = gap. Newton's method starts from Minka's guess.
    gap = np.maximum(np.log(average) - entries.total(posterior * np.log(entries.values)) / weight, 1e-3)
    shape = (3 - gap + np.sqrt((gap - 3) ** 2 + 24 * gap)) / (12 * gap)
    for _ in range(2):
        shape -= (np.log(shape) - special.digamma(shape) - gap) / (1 / shape - special.zeta(2, shape))
    shape = np.minimum(shape, _MAX_SHAPE)
    return np.array([weight / entries.total(1), shape, shape / average, *entries.moments(1 - posterior)])
