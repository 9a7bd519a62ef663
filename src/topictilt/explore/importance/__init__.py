"""How much each topic bears on a column, by its share and by its wording."""

from topictilt.explore.importance.tables import importance_tables, with_rank

__all__ = ["importance_tables", "with_rank"]
