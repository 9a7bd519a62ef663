"""Sizes past which input is refused at once. Each is far above real use."""

MAX_TOPICS = 1_000
MAX_LEVELS = 1_000
MAX_TERMS = 2_000_000
MAX_DOCUMENT_BYTES = 50_000_000
