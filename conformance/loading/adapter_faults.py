"""A mistake in a target's own code is bad input, shown with the user's part of the stack."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from conformance.interface.target import Unavailable
from conformance.loading.name_clashes import ROOT
from reference_impl.errors import BadInput

_OURS = ("stridecheck", "conformance", "reference_impl")


@contextmanager
def blaming(name: str) -> Iterator[None]:
    try:
        yield
    except BadInput:
        raise
    except Unavailable as reason:
        raise BadInput(f"target {name!r} cannot run here: {reason}") from None
    except (Exception, SystemExit) as error:
        raise adapter_fault(name, error) from None


def adapter_fault(name: str, error: BaseException) -> BadInput:
    stack = traceback.TracebackException.from_exception(error)
    link: traceback.TracebackException | None = stack
    while link:
        link.stack[:] = [frame for frame in link.stack if _is_users(frame.filename)]
        link = link.__cause__ or link.__context__
    return BadInput(f"target {name!r} failed in its own code:\n{''.join(stack.format()).rstrip()}")


def _is_users(filename: str) -> bool:
    path = Path(filename)
    ours = any(path.is_relative_to(ROOT / name) for name in _OURS)
    return not (ours or filename.startswith("<frozen") or "importlib" in path.parts)
