"""What a library is described by, and the way from a name to it."""
