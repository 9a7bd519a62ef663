"""Numba over plain arrays."""
