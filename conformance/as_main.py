"""Run a script in this process, as `python` would."""

import os
import sys
import threading
from collections.abc import Callable, Mapping
from types import CodeType, ModuleType
from typing import Any


def run_as_main(
    code: Callable[[], CodeType], argv: list[str], names: Mapping[str, Any]
) -> BaseException | None:
    """Returns what it died of. It starts with these `names` defined."""
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update(names, __file__=os.path.abspath(argv[0]))
    sys.argv = argv
    sys.path[: not sys.flags.safe_path] = [os.path.dirname(os.path.realpath(argv[0]))]
    try:
        try:
            exec(code(), vars(main))
        except SystemExit as ending:
            if ending.code not in (None, 0):
                raise
        threading._shutdown()  # type: ignore[attr-defined]  # waits for its threads
    except BaseException as error:
        return error
    return None
