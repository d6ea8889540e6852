"""The two bases of tasks, and the cache of rendered truth."""
