"""Say why a program diverges, in terms that do not depend on how the program was found."""
