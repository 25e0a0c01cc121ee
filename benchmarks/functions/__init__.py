"""Wrong functions, and right ones that look wrong. `stridecheck check` takes either file too."""
