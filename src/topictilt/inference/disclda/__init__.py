"""DiscLDA, whose classes each see their own mixture of the topics."""
