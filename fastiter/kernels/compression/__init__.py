"""From rows to a compression: cross products, Cholesky, Householder and rank."""
