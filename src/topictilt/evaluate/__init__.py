"""Held-out scores and the choice of the number of topics."""
