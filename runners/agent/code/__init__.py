"""Compares the machine code that two builds produced."""
