integrate <- function(data, params) {
  if (nlevels(data$batch) == 1) {
    return(data$X)
  }
  do.call(function(...) limma::removeBatchEffect(as.matrix(data$X), batch = data$batch, ...), params)
}
