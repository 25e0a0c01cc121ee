"""How a library is described to stridecheck: the Target, and what helps to write one."""
