"""Training with LightGBM, and the models that it gives."""
