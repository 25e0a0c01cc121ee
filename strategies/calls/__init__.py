"""The layouts in which a function's arguments are tried."""
