"""The tests that users run: `pytest --pyargs stridecheck.conformance.suite`."""
