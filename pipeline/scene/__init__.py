"""From boxes to answers: who is who, how far away, and where they went."""
