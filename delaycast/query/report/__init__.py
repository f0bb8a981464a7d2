"""What happened in a range of time: each series' figures, its heat map, and the report on them all."""
