"""One file for each kind of loss. `table.py` lists them."""
