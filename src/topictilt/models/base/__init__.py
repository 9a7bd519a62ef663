"""What the estimators are built from. Nothing here is a model that users fit."""
