"""LightGBM's parameters, Datasets, threads, model text and private names."""
