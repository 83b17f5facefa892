"""Simulators run by their own R packages."""

from harness.methods.external.originals import r_original

r_original(
    "simulator",
    "splat",
    "splatter",
    keeps_genes=False,
    citation="Zappia et al. 2017",
    summary="Splatter's splatEstimate and splatSimulate, in R.",
)
r_original(
    "simulator",
    "zinbwave",
    "zinbwave",
    citation="Risso et al. 2018",
    summary="zinbwave's zinbFit and zinbSim, in R.",
)
