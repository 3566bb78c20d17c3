"""What follows from level probabilities: labels, intervals, quantiles and metrics."""
