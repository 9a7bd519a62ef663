"""Blocks of documents, the E-step driver and the M-steps."""
