"""Workers, searching, triage and settings. It knows neither programs nor calls."""
