"""`pytest --triton-on-cpu`"""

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
        pytest.exit(f"stridecheck: {bad}", returncode=2)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call() -> Generator[None, Any, Any]:
    """What the interpreter cannot run is neither a pass nor the project's bug."""
    try:
        return (yield)
    except NotChecked as why:
        pytest.skip(str(why))
