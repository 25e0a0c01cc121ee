"""Whose code a module is: one of the packages', or the tests'."""

import re
from collections.abc import Collection, Sequence

_TESTS = re.compile(r"(^|\.)(_?(conf)?test(s|ing)?|test_\w*|\w*_test)(\.|$)")


class Scope(dict[object, str]):
    """From a module's name to its package, or to "". Tests that lie within one are not its code."""

    def __init__(self, packages: Sequence[str], test_modules: Collection[str]) -> None:
        self.packages = sorted(packages, key=len, reverse=True)
        self._test_modules = test_modules

    def __missing__(self, module: object) -> str:
        name = str(module)
        package = next((each for each in self.packages if f"{name}.".startswith(f"{each}.")), "")
        is_test = name != package and self.is_test(name.removeprefix(package), name)
        return self.setdefault(module, "" if is_test else package)

    def of(self, thing: object) -> str:
        """For a function or a class."""
        return self[getattr(thing, "__module__", None)]

    def is_test(self, name: str, whole_name: str = "") -> bool:
        return (whole_name or name) in self._test_modules or bool(_TESTS.search(name))
