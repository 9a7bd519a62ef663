"""Words, examples and effects, as frames."""
