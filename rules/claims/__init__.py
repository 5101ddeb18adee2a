"""What a description claims. Start at `read.py`."""
