"""The one-call path: data in, fitted analysis out."""
