"""The one runner: a search of one target, and a session of several."""
