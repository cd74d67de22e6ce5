"""Makes models from labelled pictures."""
