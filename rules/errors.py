class InputError(Exception):
    """Input that cannot be used. Its one-line message says what is wrong, and how to fix it."""
