integrate <- function(data, params) {
  if (nlevels(data$batch) == 1) {
    return(data$X)
  }
  do.call(function(...) sva::ComBat(as.matrix(data$X), batch = data$batch, ...), params)
}
