"""A script's first lines: it finds the user's project wherever that now is, or exits with 2."""

import os
import site
import sys
from collections.abc import Iterable
from pathlib import Path

CANNOT_RUN = [
    "import sys",
    "sys.excepthook = lambda *error: (sys.__excepthook__(*error), sys.exit(2))  # it cannot run",
]
CAN_RUN = "sys.excepthook = sys.__excepthook__  # an error is now the bug"
_FINDING = """\
from pathlib import Path
# The project is looked for from the current folder up, and then from this script's.
starts = (Path.cwd() / "_", Path(sys.argv[0]).resolve())
root = next((up for at in starts for up in at.parents if (up / {file!a}).exists()), None)
assert root, {advice!a}
print("Testing the project in", root, file=sys.stderr)
sys.path[:0] = [str(root / folder) for folder in {folders!a}]"""
_AT_A_TOP = (".git", "pyproject.toml", "setup.py")


class Checkout:
    """The project that has the first of these files that is not installed, if there is one."""

    def __init__(self, files: Iterable[str | None], path: Iterable[str] = ()) -> None:
        self._file = next((Path(f).resolve() for f in files if f and not _is_installed(f)), None)
        self._path, here = [Path(folder).resolve() for folder in (*path, *sys.path)], Path.cwd()
        above = [*self._file.parents] if self._file else [here]
        tops = (up for up in above if any((up / name).exists() for name in _AT_A_TOP))
        importing = [up for up in above if up in self._path]
        self._root = next(tops, here if here in above else (importing or above)[0])

    def lines(self) -> list[str]:
        if not self._file:
            return []
        ours = [folder for folder in self._path if folder.is_relative_to(self._root)]
        homes = [*_homes()]
        beside = [folder for folder in self._path if folder in homes]
        within = [folder for folder in homes if folder.is_relative_to(self._root)]
        every = (f for f in (*ours, *within, *beside) if not _is_installed(f))
        folders, file = [*dict.fromkeys(map(self._relative, every))], self._relative(self._file)
        advice = f"Run this script in a checkout that has {file}"
        return [_FINDING.format(file=file, advice=advice, folders=folders)]

    def expression(self, file: str) -> str:
        if not self._file or _is_installed(file):
            return ascii(file)
        return f"str(root / {self._relative(Path(file).resolve())!a})"

    def _relative(self, path: Path) -> str:
        return os.path.relpath(path, self._root)


def _homes() -> Iterable[Path]:
    """The folders from which packages were imported. An editable one need not be on the path."""
    for name, module in [*sys.modules.items()]:
        file = getattr(module, "__dict__", {}).get("__file__")
        if file and name.isidentifier() and name not in ("stridecheck", "__main__", "__mp_main__"):
            yield Path(file).resolve().parents[Path(file).stem == "__init__"]


def _is_installed(place: str | Path) -> bool:
    folders = (os.path.dirname(os.__file__), *site.getsitepackages(), site.getusersitepackages())
    return any(Path(place).resolve().is_relative_to(Path(folder).resolve()) for folder in folders)
