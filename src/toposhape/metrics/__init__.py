"""Scores and statistics of predictions, from arrays alone."""
