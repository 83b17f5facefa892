"""The index of stably expressed genes of Lin et al. (2019), without cell types."""

import numpy as np
import pandas as pd
from scipy import sparse, special

_BINS = 32
_MAX_STEPS = 1000
_MAX_SHAPE = 150


def stability_index(expression: sparse.csr_matrix) -> np.ndarray:
    """Return a score in (0, 1) for each gene of log-scale `expression`, which has none that is all zero.

    A gene's positive values are taken as a mixture of a low gamma and a normal component. It is stable if
    the normal has much of the weight and little spread, and if it has few zeros for its mean.
    """
    weight, mean, deviation = gamma_normal_mixtures(expression)
    zeros = 1 - expression.getnnz(0) / expression.shape[0]
    scaled_mean = (mean - mean.min()) / (np.ptp(mean) or 1)
    ranks = pd.DataFrame(np.column_stack([weight, -deviation, -zeros * scaled_mean])).rank()
    return ranks.to_numpy().mean(1) / (len(ranks) + 1)


def gamma_normal_mixtures(expression: sparse.csr_matrix) -> np.ndarray:
    """Fit each gene's positive values by EM; return the normal's weights, means and standard deviations."""
    sizes, terms = _histograms(expression)
    totals = np.einsum("gb,gtb->gt", sizes, terms)
    normal_sums = totals / 2
    shape = np.ones(len(sizes))
    fitted = np.zeros((3, len(sizes)))
    active = np.arange(len(sizes))
    for _ in range(_MAX_STEPS):
        count, total, squares, _ = normal_sums.T
        low_count, low_total, _, low_logs = (totals - normal_sums).T
        mean = total / count
        variance = (squares / count - mean**2).clip(1e-11)
        rate = shape * low_count / low_total
        shape = _inverse_digamma(np.log(rate) + low_logs / low_count).clip(max=_MAX_SHAPE)
        latest = np.array([count / totals[:, 0], mean, np.sqrt(variance)])
        moving = np.abs(latest - fitted[:, active]).max(0) > 1e-6
        fitted[:, active] = latest

        # The log odds of the normal component are linear in 1, x, x² and ln x.
        constant = np.log(count / low_count) - (np.log(2 * np.pi * variance) + mean**2 / variance) / 2
        constant += special.gammaln(shape) - shape * np.log(rate)
        coefficients = np.column_stack([constant, mean / variance + rate, -0.5 / variance, 1 - shape])
        log_odds = np.einsum("gt,gtb->gb", coefficients, terms).clip(-25, 25)
        normal_sums = np.einsum("gb,gtb->gt", sizes / (1 + np.exp(-log_odds)), terms)
        if moving.mean() < 0.9:
            state = (active, sizes, terms, totals, normal_sums, shape)
            active, sizes, terms, totals, normal_sums, shape = (array[moving] for array in state)
            if not len(active):
                break
    return fitted


def _histograms(expression: sparse.csr_matrix) -> tuple[np.ndarray, np.ndarray]:
    """Bin each gene's positive values; return the bins' sizes, and their means of 1, x, x² and ln x."""
    genes, values = expression.indices, expression.data.astype(np.float64)
    n_genes = expression.shape[1]
    low, high = np.full(n_genes, np.inf), np.zeros(n_genes)
    np.minimum.at(low, genes, values)
    np.maximum.at(high, genes, values)
    bins = genes * _BINS + ((values - low[genes]) * (_BINS / (high - low + 1e-9))[genes]).astype(int)
    sums = [np.bincount(bins, term, n_genes * _BINS) for term in (None, values, values**2, np.log(values))]
    terms = np.stack([total.reshape(n_genes, _BINS) for total in sums], axis=1)
    return terms[:, 0].copy(), terms / terms[:, :1].clip(1)


def _inverse_digamma(target: np.ndarray) -> np.ndarray:
    shape = np.where(target > -2.22, np.exp(target) + 0.5, -1 / np.minimum(target + np.euler_gamma, -1))
    for _ in range(3):
        # Newton steps; the divisor is within 2% of the trigamma function, which is slow.
        shape -= (special.digamma(shape) - target) / (1 / shape**2 + 1 / (shape + 0.57))
    return shape
