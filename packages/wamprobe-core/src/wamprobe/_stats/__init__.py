"""Statistics over contexts: intervals, paired tests, ties and resampling."""
