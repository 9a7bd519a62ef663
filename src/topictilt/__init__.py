"""Find the topics in a table of texts, and how a column tilts their wording."""
