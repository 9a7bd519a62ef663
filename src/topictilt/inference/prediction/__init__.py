"""From a document's words back to its label, under fitted topics."""
