"""What every repro script needs: source that stands without stridecheck."""
