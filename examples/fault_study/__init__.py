"""Plants known faults in models and counts how often the findings name them."""
