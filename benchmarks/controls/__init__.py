"""Other sources of programs, against which the generator's power is measured."""
