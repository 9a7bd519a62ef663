"""The scikit-learn estimators and their simulator."""
