"""What every layer uses: arrays, errors, limits, options, seeds and files."""
