"""The two ways to run a program on a target: op by op, or whole."""
