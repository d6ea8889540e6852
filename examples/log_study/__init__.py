"""Calibrates the borrowed effect on logs of simulators, whose true branches are known."""
