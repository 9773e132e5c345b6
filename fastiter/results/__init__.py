"""What fits share: parameters, prediction, intervals and summaries."""
