"""Labels, intervals, quantiles and metrics, computed from level probabilities."""
