"""Pairing two runs, and gates on their differences."""
