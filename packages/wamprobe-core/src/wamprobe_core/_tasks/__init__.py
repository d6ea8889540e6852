"""The two bases of tasks."""
