"""From a target's name to its Target, with the user's own modules left as they are."""
