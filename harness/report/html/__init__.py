"""The self-contained page. Each module prepares blocks, which the templates lay out."""
