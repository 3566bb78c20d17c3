"""From X to a model's scores, probabilities, distributions and explanations."""
