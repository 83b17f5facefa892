"""Normalisations run by their own R packages."""

from harness.methods.external.originals import r_original

r_original(
    "normalizer", "scran", "scran", citation="Lun et al. 2016", summary="scran's calculateSumFactors, in R."
)
r_original(
    "normalizer",
    "sctransform",
    "sctransform",
    citation="Hafemeister and Satija 2019",
    summary="The Pearson residuals of sctransform's vst, in R.",
)
