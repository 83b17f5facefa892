# zinbFit cannot take empty cells or undetected genes. The genes come back as zeros.
fit <- function(data, params) {
  detected <- rowSums(data$counts) > 0
  counts <- as.matrix(data$counts[detected, colSums(data$counts) > 0, drop = FALSE])
  fitted <- do.call(function(...) zinbwave::zinbFit(counts, BPPARAM = BiocParallel::SerialParam(), ...), params)
  list(fitted = fitted, detected = detected)
}

# zinbSim makes only the fitted cells. It is repeated, and no cell is used twice until all have been used.
simulate <- function(model, n_cells, params) {
  rounds <- ceiling(n_cells / zinbwave::nSamples(model$fitted))
  drawn <- lapply(sample.int(.Machine$integer.max, rounds), function(seed) {
    counts <- zinbwave::zinbSim(model$fitted, seed = seed)$counts
    counts[, sample.int(ncol(counts)), drop = FALSE]
  })
  counts <- matrix(0, length(model$detected), n_cells)
  counts[model$detected, ] <- do.call(cbind, drawn)[, seq_len(n_cells)]
  counts
}
