"""Finds pedestrians."""
