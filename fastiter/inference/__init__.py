"""What the two halves share: simplex weights, and the intervals."""
