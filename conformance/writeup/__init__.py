"""Turn findings into the report's record, each with a script that shows it."""
