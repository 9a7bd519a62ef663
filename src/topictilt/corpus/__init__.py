"""Tokens, vocabulary and covariates."""
