# Keyword arguments override the estimates, under Splatter's names.
fit <- function(data, params) {
  counts <- as.matrix(data$counts)
  splatter::setParams(splatter::splatEstimate(counts[, colSums(counts) > 0, drop = FALSE]), update = params)
}

draw <- function(model, n_cells, ...) {
  seed <- sample.int(.Machine$integer.max, 1)
  splatter::splatSimulate(model, batchCells = n_cells, seed = seed, verbose = FALSE, ...)
}

simulate <- function(model, n_cells, params) SingleCellExperiment::counts(draw(model, n_cells))

# Splatter deals cells to groups at random, so it draws more until each group has its number.
simulate_groups <- function(data, cells_per_label, params) {
  model <- fit(data, params)
  n_cells <- sum(cells_per_label)
  repeat {
    n_cells <- ceiling(1.25 * n_cells)
    drawn <- draw(model, n_cells, method = "groups", group.prob = unname(proportions(cells_per_label)))
    members <- lapply(seq_along(cells_per_label), function(i) which(drawn$Group == paste0("Group", i)))
    if (all(lengths(members) >= cells_per_label)) break
  }
  SingleCellExperiment::counts(drawn)[, unlist(Map(head, members, cells_per_label)), drop = FALSE]
}
