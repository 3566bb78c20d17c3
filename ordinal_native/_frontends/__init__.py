"""What users call: the estimators, `train`, `cv` and `OrdinalBooster`."""
