# On the scale of the built-in scran: natural logarithms, with 10,000 counts in the average cell.
normalize <- function(data, params) {
  totals <- colSums(data$counts)
  filled <- totals > 0
  factors <- rep(1, length(totals))
  factors[filled] <- do.call(function(...) scran::calculateSumFactors(data$counts[, filled], ...), params)
  log1p(data$counts %*% Diagonal(x = 1e4 / (factors * mean(totals[filled]))))
}
