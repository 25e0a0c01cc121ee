"""Turn a reduced divergence into a finding, with a script that shows it."""
