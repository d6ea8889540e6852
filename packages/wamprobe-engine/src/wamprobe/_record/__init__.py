"""The run record, and its text."""
