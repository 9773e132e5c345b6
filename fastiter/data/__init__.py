"""From what the user brings to a checked design and its compression."""
