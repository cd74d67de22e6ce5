"""Moves frames between sources, worker processes and sinks. Knows nothing of pedestrians."""
