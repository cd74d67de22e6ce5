"""Boosted trees on center-surround contrasts (Zhang, Klein, Bauckhage and Cremers)."""
