"""The one parse of a description, for claims, stack lists, explanations and disclosures. Start at `parse.py`."""
