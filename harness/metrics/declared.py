"""Every score, declared once. Lists, rankings, reports and gates are derived from here."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Metric:
    """One score. Higher is better for all of them.

    Attributes
    ----------
    aspect
        The group in which it is ranked.
    meaning
        What it measures, in a few words that can stand in a table.
    worst
        What a failed case counts as.
    """

    name: str
    aspect: str
    meaning: str
    worst: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Property(Metric):
    """A distribution that real and simulated data should share.

    Attributes
    ----------
    per
        What has one value each: ``cell``, ``gene`` or ``pair``.
    axes
        For a joint distribution, the two properties that it joins.
    needs_counts
        Whether it has no meaning for normalised values.
    """

    per: str
    axes: tuple[str, ...] = ()
    needs_counts: bool = False


def _property(name: str, meaning: str, per: str, *axes: str, needs_counts: bool = False) -> Property:
    return Property(name, "properties", meaning, per=per, axes=axes, needs_counts=needs_counts)


PROPERTIES = (
    _property("library_size", "library size", "cell", needs_counts=True),
    _property("tmm", "TMM factor", "cell", needs_counts=True),
    _property("effective_library_size", "effective library size", "cell", needs_counts=True),
    _property("gene_mean", "gene mean of log₂ CPM", "gene"),
    _property("gene_variance", "gene variance of log₂ CPM", "gene"),
    _property("scaled_variance", "z-score of gene variance", "gene"),
    _property("cell_zero_fraction", "fraction of zeros per cell", "cell"),
    _property("gene_zero_fraction", "fraction of zeros per gene", "gene"),
    _property("cell_correlation", "Spearman correlation of two cells", "pair"),
    _property("gene_correlation", "Spearman correlation of two variable genes", "pair"),
    _property("mean_vs_variance", "gene mean with gene variance", "gene", "gene_mean", "gene_variance"),
    _property("mean_vs_zeros", "gene mean with zeros per gene", "gene", "gene_mean", "gene_zero_fraction"),
    _property(
        "library_vs_zeros",
        "library size with zeros per cell",
        "cell",
        "library_size",
        "cell_zero_fraction",
        needs_counts=True,
    ),
)

# The quantiles of each property that a record holds.
QUANTILE_LEVELS = (0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99)

SIGNALS = (
    Metric("de", "signals", "differentially expressed genes"),
    Metric("dv", "signals", "differentially variable genes"),
    Metric("dd", "signals", "differentially distributed genes"),
    Metric("dp", "signals", "genes with differential proportions"),
    Metric("bd", "signals", "bimodally distributed genes"),
)

DENOISING = (
    Metric("asw_batch", "mixing", "1 − silhouette of batches within each cell type"),
    Metric("scunifrac_batch", "mixing", "1 − scUnifrac between batches within each cell type"),
    Metric("asw_group", "biology", "silhouette of cell types within each batch", worst=-1.0),
    Metric("scunifrac_group", "biology", "scUnifrac between cell types within each batch"),
    Metric("tpr", "biology", "share of truly differential genes that are called"),
    Metric("tnr", "biology", "share of the other genes that are not called"),
    Metric("label_purity", "biology", "share of a cell's neighbours, in any batch, that are of its type"),
)

# Given in place of the batch scores where there are no labels.
POOLED = (
    Metric("asw_batch_pooled", "mixing", "1 − silhouette of batches over all cells"),
    Metric("scunifrac_batch_pooled", "mixing", "1 − scUnifrac between batches over all cells"),
)

METRICS = {metric.name: metric for metric in (*PROPERTIES, *SIGNALS, *DENOISING, *POOLED)}

# Raise a suite's number with any change that moves its scores: records and baselines that differ in it
# are never compared.
SCORING_VERSIONS = {"simulation": 1, "denoising": 1}
