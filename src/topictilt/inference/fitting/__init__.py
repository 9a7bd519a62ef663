"""Ways to fit topics: batch and online EM, and what SAGE and sLDA add to them."""
