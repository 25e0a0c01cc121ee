"""A first call may compile and tune its kernels for minutes, which is no hang."""

import sys
import threading
import time
from traceback import walk_stack
from types import FrameType

from stridecheck.conformance.harness.heartbeat import Heartbeat
from stridecheck.conformance.torch_internals.dynamo import INDUCTOR

_COMPILERS = ("triton.compiler", f"{INDUCTOR}.compile_fx", "torch.utils.cpp_extension")
_TUNER = "triton.testing"
_TICK = 0.1  # seconds
_PATIENCE = 30  # times the time limit


def allow_for_compiling(heartbeat: Heartbeat) -> None:
    """For as long as the process lives. A kernel may hang while it is tuned, so each configuration
    gets only the usual time."""

    def watch() -> None:
        tuning: list[FrameType] = []
        while True:
            since, earlier = time.monotonic(), tuning
            time.sleep(_TICK)
            is_slow = earlier or heartbeat.busy_for > 2 * _TICK  # an excuse resets that time
            tops = sys._current_frames().values() if is_slow else ()
            frames = [frame for top in tops for frame, _ in walk_stack(top)]
            homes = [str(frame.f_globals.get("__name__")) for frame in frames]
            tuning = [frame for frame, home in zip(frames, homes) if home == _TUNER][-1:]
            if tuning and tuning != earlier:
                heartbeat.excuse(heartbeat.busy_for)
            elif any(home.startswith(_COMPILERS) for home in homes):
                heartbeat.excuse((time.monotonic() - since) * (1 - 1 / _PATIENCE))
            del tops, frames  # which hold the call's tensors

    threading.Thread(target=watch, daemon=True).start()
