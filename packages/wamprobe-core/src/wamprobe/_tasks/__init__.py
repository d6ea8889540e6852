"""The two bases of tasks, the truth cache and the restore check."""
