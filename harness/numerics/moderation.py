"""Empirical Bayes moderation of gene variances (Smyth 2004), and false discovery rates."""

import numpy as np
from scipy import special


def moderate_variances(variances: np.ndarray, df: float | np.ndarray) -> tuple[np.ndarray, float, float]:
    """Shrink variances towards a scaled inverse-χ² prior, fitted by the moments of their logarithms.

    Returns
    -------
    The posterior variances, the prior's degrees of freedom (possibly infinite) and its variance.
    """
    if len(variances) < 2:
        return variances, 0.0, float(variances.sum())
    # As in limma, zero variances take part in the fit at a floor.
    floored = np.maximum(variances, 1e-5 * (np.median(variances) or 1.0))
    centred = np.log(floored) - special.digamma(df / 2) + np.log(df / 2)
    excess = centred.var(ddof=1) - np.mean(special.polygamma(1, df / 2))
    if excess <= 0:
        return np.full_like(floored, floored.mean()), np.inf, float(floored.mean())
    half = _inverse_trigamma(excess)
    prior = float(np.exp(centred.mean() + special.digamma(half) - np.log(half)))
    return (2 * half * prior + df * variances) / (2 * half + df), 2 * half, prior


def moderated_t(
    mean_difference: np.ndarray, pooled_variance: np.ndarray, n_a: int, n_b: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return limma's moderated t between two groups, without trend, and its two-sided p-value."""
    df = n_a + n_b - 2
    posterior, prior_df, _ = moderate_variances(pooled_variance, df)
    with np.errstate(divide="ignore", invalid="ignore"):
        t = mean_difference / np.sqrt(posterior * (1 / n_a + 1 / n_b))
    return t, 2 * special.stdtr(min(df + prior_df, df * len(t)), -np.abs(t))


def benjamini_hochberg(p: np.ndarray) -> np.ndarray:
    """Return adjusted p-values. NaN stays NaN, and does not count as a test."""
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    stepped = p[order] * len(order) / np.arange(1, len(order) + 1)
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.minimum.accumulate(stepped[::-1])[::-1]
    return adjusted


def _inverse_trigamma(value: float) -> float:
    # 1/trigamma is convex and nearly linear, so Newton's method descends on it from the right.
    root = 0.5 + 1 / value
    for _ in range(100):
        trigamma = special.polygamma(1, root)
        step = trigamma * (1 - trigamma / value) / special.polygamma(2, root)
        root += step
        if abs(step) < 1e-12 * root:
            break
    return float(root)
