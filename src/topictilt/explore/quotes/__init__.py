"""The tables that are read from the texts themselves."""
