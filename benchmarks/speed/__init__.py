"""How fast and how lean stridecheck is. Each ratio compares figures from one run."""
