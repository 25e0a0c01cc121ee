"""The calls that a user's file yields."""
