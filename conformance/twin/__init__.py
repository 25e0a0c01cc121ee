"""The packed twin: a call must give the same result however its arguments lie in memory."""
