"""`stridecheck explain --run`"""

import os
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

from stridecheck.conformance.as_main import run_as_main
from stridecheck.conformance.explain.explaining import explaining
from stridecheck.conformance.targets.faults import is_ours, traceback_of
from stridecheck.reports.wording import one_line


def explain_run(script: str, arguments: list[str], html: str | None) -> int:
    """Returns the exit status."""
    folder, process = Path.cwd(), os.getpid()
    output = os.fdopen(os.dup(1), "w", errors="backslashreplace")  # it may close or replace its own
    path = os.path.abspath(script)
    with explaining() as followed:
        code = partial(compile, Path(path).read_bytes(), path, "exec")
        error = run_as_main(code, [script, *arguments], {})
    if os.getpid() != process:  # the script forked, and this is its child
        raise error or SystemExit
    os.chdir(folder)
    for stream in (sys.stdout, sys.__stdout__):
        with suppress(AttributeError, ValueError):
            stream.flush()  # type: ignore[union-attr]
    sys.stdout = output
    refusal = followed.behind(error)
    print(f"\n{followed}", flush=True)
    if refusal:
        print(f"The script stopped at {one_line(refusal.place, 4096)}")
    elif error:
        print(_last_words(error), file=sys.stderr)
    if html:
        followed.write_html(html)
    return 2 if error and not refusal else 0


def _last_words(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        said = (
            f"status {error.code}" if isinstance(error.code, int) else f"the message: {error.code}"
        )
        return f"stridecheck: the script exited with {said}"
    return traceback_of(error, lambda file: not is_ours(file))
