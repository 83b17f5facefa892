"""How the chance of a zero falls with a cell's depth, for genes of each abundance: zingeR's zero model."""

import numpy as np
from scipy import linalg, sparse, special

from harness.methods.models.smoothing import round_width
from harness.numerics.matrices import library_sizes

_BINS = 150
_BASIS_SIZE = 10
# More cells than this are merged with their neighbours in depth.
_MAX_DEPTHS = 256
_LOG_PENALTIES = np.arange(12.0, -16.0, -0.5)


def zero_logit_slopes(counts: sparse.csr_matrix, abundance: np.ndarray) -> np.ndarray:
    """Return f(abundance) for each gene, in the model logit P(zero) = α + f(abundance) · ln(library size).

    It is a binomial additive model on genes binned by abundance. f is a thin-plate regression spline
    (Wood 2003), as smooth as minimises the unbiased risk estimate. No cell may be empty.
    """
    libraries = library_sizes(counts)
    if np.ptp(libraries) == 0 or counts.nnz == np.prod(counts.shape):
        return np.zeros(counts.shape[1])
    width = round_width(max(np.ptp(abundance), 1e-3) / _BINS)
    first = np.floor(abundance.min() / width)
    bins = (np.ceil(abundance / width) - first - 1).clip(0).astype(np.intp)
    centres = (first + 0.5 + np.arange(max(bins.max() + 1, _BASIS_SIZE))) * width

    ranks = np.argsort(np.argsort(libraries))
    depth_groups = ranks * min(_MAX_DEPTHS, len(ranks)) // len(ranks)
    group_sizes = np.bincount(depth_groups)
    depths = np.bincount(depth_groups, np.log(libraries)) / group_sizes
    trials = np.outer(np.bincount(bins), group_sizes)
    places = bins[counts.indices] * len(depths) + np.repeat(depth_groups, counts.getnnz(1))
    zeros = trials - np.bincount(places, minlength=trials.size).reshape(trials.shape)

    basis, penalty = _thin_plate_basis(centres, np.concatenate([centres[: len(trials)], abundance]))
    return basis[len(trials) :] @ _smoothest_fit(basis[: len(trials)], penalty, depths, zeros, trials)


def _thin_plate_basis(knots: np.ndarray, at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the basis at `at`, and each column's penalty. The first two, a straight line, have none."""
    knots, at = (knots - knots.mean()) / np.ptp(knots), (at - knots.mean()) / np.ptp(knots)
    energy = np.abs(knots[:, None] - knots) ** 3
    values, vectors = linalg.eigh(energy)
    leading = vectors[:, np.argsort(-np.abs(values))[:_BASIS_SIZE]]
    bends = leading @ linalg.null_space(np.vstack([np.ones(len(knots)), knots]) @ leading)
    penalties, rotation = linalg.eigh(bends.T @ energy @ bends)
    curves = np.abs(at[:, None] - knots) ** 3 @ (bends @ rotation / np.sqrt(penalties))
    return np.column_stack([np.ones(len(at)), at, curves]), (np.arange(_BASIS_SIZE) >= 2).astype(float)


def _smoothest_fit(
    basis: np.ndarray, penalty: np.ndarray, depths: np.ndarray, zeros: np.ndarray, trials: np.ndarray
) -> np.ndarray:
    """Fit bins × depths proportions with ever less penalty, and return the spline of least estimated risk."""
    bins, groups = np.nonzero(trials)
    design = np.column_stack([np.ones(len(bins)), basis[bins] * depths[groups, None]])
    zeros, trials = zeros[bins, groups], trials[bins, groups]

    def deviance(coefficients: np.ndarray) -> float:
        logits = design @ coefficients
        return 2 * (trials @ np.logaddexp(0, logits) - zeros @ logits)

    coefficients = np.zeros(design.shape[1])
    fits = []
    for log_penalty in _LOG_PENALTIES:
        # The small ridge keeps coefficients finite where zeros are perfectly predictable.
        ridge = np.exp(log_penalty) * np.append(0, penalty) + 1e-10
        loss = deviance(coefficients) + ridge @ coefficients**2
        for _ in range(50):
            chances = special.expit(design @ coefficients)
            information = design.T * (trials * chances * (1 - chances)) @ design
            inverse = np.linalg.pinv(information + np.diag(ridge), hermitian=True)
            gradient = design.T @ (zeros - trials * chances) - ridge * coefficients
            step = inverse @ gradient
            if step @ gradient < 1e-3:
                break
            for trial in coefficients + step / 2.0 ** np.arange(30)[:, None]:
                if (trial_loss := deviance(trial) + ridge @ trial**2) < loss:
                    coefficients, loss = trial, trial_loss
                    break
        risk = loss - ridge @ coefficients**2 + 2 * np.trace(inverse @ information)
        fits.append((risk, coefficients[1:]))
    return min(fits, key=lambda fit: fit[0])[1]
