"""Step 2: which figures are compared, and which way round."""
