"""The way to eager PyTorch. In a run it has a process of its own, so that it cannot crash the
runner or be blamed on a target, and so that nothing a target imports can patch it."""

import multiprocessing
import os
import signal
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Client, Connection, wait
from pathlib import Path
from typing import Any, NoReturn

_SECONDS_FOR_A_STEP = 30
_MOST_GROWTH = 2 * 2**30  # bytes; an op that asks for more is far past the limits of a case

_locate: Callable[[], str | None] | None = None
_mine = threading.local()


class Lost(Exception):
    """Eager crashed or hung."""


def reach_at(locate: Callable[[], str | None] | None) -> None:
    """`locate` gives the address of `serve`. With none, eager runs in the caller's process."""
    global _locate
    _locate = locate


def ask(name: str, *args: Any) -> Any:
    """Call one of the functions that `on_torch` exports."""
    if not (address := _locate and _locate()):
        return _function(name)(*args)
    if "connection" not in vars(_mine):
        _mine.connection = Client(address)
    try:
        _mine.connection.send((name, args))
        result, error = _mine.connection.recv()
    except BaseException as failure:  # an answer that is still to come must not be the next one's
        del _mine.connection
        if isinstance(failure, EOFError | OSError):
            raise Lost from None
        raise
    if error:
        raise error
    return result


def serve(listener: socket.socket, forks: bool) -> None:
    """Start a process for each caller, until the parent has gone."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    _function("answer")
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while parent.sentinel not in wait([listener, parent.sentinel]):
        with listener.accept()[0] as caller:
            if not forks:
                multiprocessing.current_process().daemon = False  # or it may have no children
                connection = Connection(caller.detach())
                multiprocessing.get_context("spawn").Process(
                    target=_answer_all, args=(connection,)
                ).start()
                connection.close()
            elif not os.fork():
                _answer_all(Connection(caller.detach()))


def listen() -> tuple[socket.socket, str]:
    """In a folder that only this user can enter."""
    address = multiprocessing.connection.arbitrary_address("AF_UNIX")  # type: ignore[attr-defined]
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(address)
    listener.listen()
    return listener, address


def _function(name: str) -> Callable[..., Any]:
    function: Callable[..., Any] = getattr(
        import_module("stridecheck.conformance.programs.oracles.on_torch"), name
    )
    return function


def _answer_all(connection: Connection) -> NoReturn:
    try:
        _limit_memory()
        while True:
            name, args = connection.recv()
            signal.alarm(_SECONDS_FOR_A_STEP)
            reply: tuple[Any, Exception | None]
            try:
                reply = _function(name)(*args), None
            except Exception as error:
                reply = None, error
            signal.alarm(0)
            connection.send(reply)
    finally:
        os._exit(0)


def _limit_memory() -> None:
    import resource

    with suppress(OSError, ValueError):  # only Linux tells how much is in use
        used = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_DATA, (used + _MOST_GROWTH,) * 2)
