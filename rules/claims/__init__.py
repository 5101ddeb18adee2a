"""What a description claims.

A long pattern that few descriptions reach is left as a string for `re` to cache: each takes milliseconds to compile.
"""
