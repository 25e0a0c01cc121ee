"""Set what a target showed against what an oracle expected."""
