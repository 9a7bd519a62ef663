"""The shape in which results travel from `explore` and `evaluate` to `report` and `store`."""

import polars as pl

Tables = dict[str, pl.DataFrame]

# These quote documents, so they stay out of the model file and of a report without quotes.
VERBATIM = ("examples", "term_examples", "disagreements")

MODEL, REPORT, SUMMARY = "model.tilt", "report.html", "summary.json"
# The other tables serve the report's charts, and are reached from Python.
CSV_TABLES = (
    *("topics", "words", "general_words", "documents", "examples", "disagreements"),
    *("word_effects", "topic_word_effects", "topic_effects", "topic_trends"),
    *("importance", "segment_importance", "positions", "topic_correlations"),
    *("scores", "topic_search", "signature_terms", "model_topics", "loadings"),
)
FILES = (MODEL, REPORT, SUMMARY, *(f"{name}.csv" for name in CSV_TABLES))
