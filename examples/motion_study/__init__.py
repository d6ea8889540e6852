"""How often `motion` names a fault that is planted in a video."""
