"""How the covariates change words and topic shares, with intervals."""

from topictilt.explore.effects.tables import effect_tables

__all__ = ["effect_tables"]
