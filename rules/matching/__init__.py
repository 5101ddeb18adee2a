"""Which function of the base became which of the head, and which statement which. It judges nothing."""
