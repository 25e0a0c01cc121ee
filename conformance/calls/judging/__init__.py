"""Judge a call in some layout by its twin, the same call on packed copies."""
