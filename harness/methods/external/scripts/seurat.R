integrate <- function(data, params) do.call(function(...) by_anchors(data, ...), params)

by_anchors <- function(data, reduction = "cca", n_genes = 2000, dims = 30, k_anchor = 5, k_filter = 200,
                       k_score = 30, k_weight = 100, sd_weight = 1) {
  sizes <- table(data$batch)
  if (length(sizes) == 1) {
    return(data$X)
  }
  if (min(sizes) <= dims) {
    not_applicable("Seurat needs over ", dims, " cells in a batch, but ", names(which.min(sizes)), " has ", min(sizes))
  }
  # Seurat rewrites names that hold underscores or bars, so it gets plain ones.
  genes <- paste0("g", seq_len(nrow(data$X)))
  cells <- paste0("c", seq_len(ncol(data$X)))
  dimnames(data$X) <- dimnames(data$counts) <- list(genes, cells)

  batches <- lapply(split(cells, data$batch), function(members) {
    batch <- Seurat::CreateSeuratObject(data$counts[, members])
    batch <- Seurat::SetAssayData(batch, "data", Seurat::as.sparse(data$X[, members]))
    Seurat::FindVariableFeatures(batch, nfeatures = n_genes, verbose = FALSE)
  })
  features <- Seurat::SelectIntegrationFeatures(batches, nfeatures = n_genes, verbose = FALSE)
  if (reduction == "rpca") {
    batches <- lapply(batches, function(batch) {
      batch <- Seurat::ScaleData(batch, features = features, verbose = FALSE)
      Seurat::RunPCA(batch, features = features, npcs = dims, verbose = FALSE)
    })
  }
  anchors <- Seurat::FindIntegrationAnchors(
    batches,
    anchor.features = features, reduction = reduction, dims = seq_len(dims),
    k.anchor = k_anchor, k.filter = k_filter, k.score = k_score, verbose = FALSE
  )
  integrated <- Seurat::IntegrateData(
    anchors,
    features.to.integrate = genes, dims = seq_len(dims), k.weight = k_weight, sd.weight = sd_weight,
    verbose = FALSE
  )
  unname(as.matrix(Seurat::GetAssayData(integrated, "data")[genes, cells]))
}
