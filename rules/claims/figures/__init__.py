"""Step 1: the numbers, units, GPUs and words of a passage."""
