"""The processes that hold a target, and the jobs that they do."""
