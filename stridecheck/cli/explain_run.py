"""`stridecheck explain --run`"""

import os
import sys
import threading
from contextlib import suppress
from pathlib import Path
from types import ModuleType

from stridecheck.conformance.explain.explaining import explaining
from stridecheck.conformance.explain.follower import refusal_behind
from stridecheck.conformance.targets.faults import is_ours, traceback_of
from stridecheck.reports.wording import one_line


def explain_run(script: str, arguments: list[str], html: str | None) -> int:
    """Returns the exit status."""
    folder, process = Path.cwd(), os.getpid()
    output = os.fdopen(os.dup(1), "w", errors="backslashreplace")  # it may close or replace its own
    with explaining() as followed:
        error = _run(script, arguments)
    if os.getpid() != process:  # the script forked, and this is its child
        raise error or SystemExit
    os.chdir(folder)
    for stream in (sys.stdout, sys.__stdout__):
        with suppress(AttributeError, ValueError):
            stream.flush()  # type: ignore[union-attr]
    sys.stdout = output
    print(f"\n{followed}", flush=True)
    refusal = refusal_behind(error)
    if refusal:
        print(f"The script stopped at {one_line(refusal.place, 4096)}")
    elif error:
        print(_last_words(error), file=sys.stderr)
    if html:
        followed.write_html(html)
    return 2 if error and not refusal else 0


def _run(script: str, arguments: list[str]) -> BaseException | None:
    """As `python` would. Returns what it died of."""
    main = sys.modules["__main__"] = ModuleType("__main__")
    path = main.__file__ = os.path.abspath(script)
    sys.argv = [script, *arguments]
    sys.path[: not sys.flags.safe_path] = [os.path.dirname(os.path.realpath(script))]
    try:
        try:
            exec(compile(Path(path).read_bytes(), path, "exec"), vars(main))
        except SystemExit as ending:
            if ending.code not in (None, 0):
                raise
        threading._shutdown()  # type: ignore[attr-defined]  # waits for its threads
    except BaseException as error:
        return error
    return None


def _last_words(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        said = (
            f"status {error.code}" if isinstance(error.code, int) else f"the message: {error.code}"
        )
        return f"stridecheck: the script exited with {said}"
    return traceback_of(error, lambda file: not is_ours(file))
