"""Which programs a search tries, and how a timed one shares its time."""
