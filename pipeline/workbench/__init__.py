"""Pictures of what a contrast model has learnt, and of why it decided as it did."""
