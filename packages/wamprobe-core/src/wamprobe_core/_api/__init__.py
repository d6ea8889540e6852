"""What plugins implement: tasks, adapters, predictors, readers, metrics, cards and diagnoses."""
