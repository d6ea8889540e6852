"""Statistics over contexts: intervals, paired tests and resampling."""
