"""`pytest --check-layouts`: record calls while the tests run, and check them afterwards."""

import pytest

from stridecheck.layouts_plugin.checks import Checks
from stridecheck.layouts_plugin.options import OPTIONS, add_options
from stridecheck.layouts_plugin.watching import Watching
from stridecheck.pytest_options import FLAG, PREFIX

__all__ = ["OPTIONS", "add_options"]


def pytest_configure(config: pytest.Config) -> None:
    if any(config.getoption(name, False) for name in ("help", "version", "collectonly")):
        return
    given = (name.strip() for names in config.getoption(PREFIX + FLAG) for name in names.split(","))
    packages = list(dict.fromkeys(name.rstrip("/") for name in given))
    faults: list[str] = []
    if hasattr(config, "workeroutput"):  # xdist sends that to the controller
        config.workeroutput[FLAG] = faults
    else:
        config.pluginmanager.register(Checks(config, packages, faults))
    config.pluginmanager.register(Watching(config, packages, faults))
