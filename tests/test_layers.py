import subprocess
import sys

IMPORT_EVERYTHING = """
import pkgutil, sys
before = set(sys.modules)
import {0}
for module in pkgutil.walk_packages(getattr({0}, "__path__", []), "{0}."):
    __import__(module.name)
loaded = {{name.partition(".")[0] for name in set(sys.modules) - before}}
print(*sorted(loaded - sys.stdlib_module_names))
"""


def imported_by(package):
    code = IMPORT_EVERYTHING.format(package)
    return subprocess.check_output([sys.executable, "-c", code], text=True).split()


def test_the_reference_needs_only_the_standard_library():
    assert imported_by("stridecheck.reference_impl") == ["stridecheck"]
