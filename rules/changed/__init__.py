"""The functions whose code a change alters, and where in them it does."""
