"""Step 3: one reader for each kind of claim, and for each way to state speed."""
