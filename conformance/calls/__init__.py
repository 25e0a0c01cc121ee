"""The checker of calls: a result must not depend on how the arguments lie in memory."""
