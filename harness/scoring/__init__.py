"""From AnnData to scores: chooses the cells, calls the metrics and weighs the results."""
