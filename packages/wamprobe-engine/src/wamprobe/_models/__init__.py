"""The predictors, which put questions to models, and the checks on their answers."""
