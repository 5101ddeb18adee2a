"""What can be held against a description with no GPU."""
