"""Finds the calls that reach a change, by watching the repository's own tests and scripts, and replays them."""
