"""A mistake in a target's own code is bad input, shown with the user's part of the stack."""

import os
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from stridecheck.conformance.targets.target import Unavailable
from stridecheck.reference_impl.errors import BadInput

_OURS = f"{Path(__file__).parents[2]}{os.sep}"


@contextmanager
def blaming(name: str, lead: str = "") -> Iterator[None]:
    """`lead` says what failed, if that is not the target `name`."""
    try:
        yield
    except BadInput:
        raise
    except Unavailable as reason:
        raise BadInput(f"target {name!r} cannot run here: {reason}") from None
    except (Exception, SystemExit) as error:
        raise adapter_fault(name, error, lead) from None


def adapter_fault(name: str, error: BaseException, lead: str = "") -> BadInput:
    lead = lead or f"target {name!r} failed in its own code"
    return BadInput(f"{lead}:\n{users_traceback(error)}")


def users_traceback(error: BaseException) -> str:
    return traceback_of(error, _is_users)


def traceback_of(error: BaseException, shown: Callable[[str], bool]) -> str:
    """With only the frames whose files are to be `shown`."""
    stack = traceback.TracebackException.from_exception(error)
    link: traceback.TracebackException | None = stack
    while link:
        link.stack[:] = [frame for frame in link.stack if shown(frame.filename)]
        link = link.__cause__ or link.__context__
    return "".join(stack.format()).rstrip()


def _is_users(filename: str) -> bool:
    return not (filename.startswith((_OURS, "<frozen")) or "importlib" in Path(filename).parts)


def is_ours(filename: str) -> bool:
    return filename.startswith(_OURS)
