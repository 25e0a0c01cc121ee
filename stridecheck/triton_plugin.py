"""`pytest --triton-on-cpu`"""

import sys
from collections.abc import Generator
from typing import Any

import pytest

from stridecheck.conformance.calls.triton.on_cpu import turn_on
from stridecheck.reference_impl.errors import BadInput
from stridecheck.reports.gaps import NotChecked


def start(bounds: bool) -> None:
    try:
        turn_on(bounds)
    except BadInput as bad:
        print(f"stridecheck: {bad}", file=sys.stderr)
        raise SystemExit(2) from None  # this early, `pytest.exit` would print a traceback


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call() -> Generator[None, Any, Any]:
    """What the interpreter cannot run is neither a pass nor the project's bug."""
    try:
        return (yield)
    except NotChecked as why:
        pytest.skip(str(why))
