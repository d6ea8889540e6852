"""The hooks, the registry of what they list, and loading by name."""
