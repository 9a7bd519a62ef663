"""The shape in which results travel from `explore` and `evaluate` to `report` and `store`."""

import polars as pl

Tables = dict[str, pl.DataFrame]

# These quote documents, so they stay out of the model file and of a report without quotes.
VERBATIM = ("examples", "term_examples", "disagreements")
