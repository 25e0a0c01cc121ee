"""Ctrl-C, SIGTERM and SIGHUP all ask a run to stop. None may cost it its report."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from time import monotonic
from typing import Any

SIGNALS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]
_GRACE = 10.0  # seconds from a second request, for what the report still needs

_asked: list[float] = []  # when


@contextmanager
def handled_by(handler: Callable[..., Any]) -> Iterator[None]:
    """A signal that is ignored, as under `nohup`, stays so."""
    with ExitStack() as stack:
        for each in SIGNALS if threading.current_thread() is threading.main_thread() else ():
            if signal.getsignal(each) not in (signal.SIG_IGN, None):
                stack.callback(signal.signal, each, signal.signal(each, handler))
        yield


def interrupting_once() -> Callable[..., None]:
    """A handler that lets whoever catches the interrupt finish."""
    latest = -_GRACE

    def interrupt(*_: object) -> None:
        nonlocal latest
        if monotonic() - latest >= _GRACE:
            latest = monotonic()
            raise KeyboardInterrupt

    return interrupt


@contextmanager
def deferred() -> Iterator[None]:
    """Requests interrupt nothing but a wait for a worker."""
    try:
        with handled_by(lambda *_: _asked.append(monotonic())):
            yield
    finally:
        _asked.clear()


def raise_if_asked(reporting: bool) -> None:
    if _asked and (not reporting or (len(_asked) > 1 and monotonic() > _asked[1] + _GRACE)):
        raise KeyboardInterrupt


@contextmanager
def blocked() -> Iterator[None]:
    """A process that is started meanwhile is deaf to what is sent to our group."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
