"""Forward regressions of a label on features or words, which need no topics."""
