"""Plumbing that every layer uses: arrays, errors, limits, options, seeds, redaction and files."""
