"""Lines about what surrounds a program: devices, compiler options, seeds and the grad mode."""

import re
from dataclasses import replace
from typing import Any

from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.program.parser.tape import Tape
from stridecheck.reference_impl.program.parser.values import Function, Switch, Unknown

_DEVICES = r"torch\.(backends\.)?(cuda|mps|xpu|accelerator)"
_AVAILABLE = re.compile(rf"{_DEVICES}\.is_available")
_CHOOSES_A_DEVICE = re.compile(rf"torch\.set_default_device|{_DEVICES}\.(set_)?device")
_NO_EFFECT = re.compile(
    r"torch\.((random\.)?manual_seed|set_printoptions|(_dynamo|compiler)\.reset)"
    rf"|{_DEVICES}\.(synchronize|empty_cache|manual_seed(_all)?)"
)
_OPTION = re.compile(
    r"os\.environ|torch\.backends\..+|torch\.(_dynamo|_inductor|_functorch|compiler)\.config\..+"
    r"|torch\.fx\.experimental\._config\..+"
)
_SETS_AN_OPTION = re.compile(
    r"os\.environ\.setdefault|torch\.\w+\.config\.patch|torch\.backends\.\w+\.flags"
    r"|torch\._dynamo\.(decorators\.)?(maybe_)?mark_\w+|torch\._inductor\.utils\.fresh_\w*cache"
    r"|torch\.(_logging\.set_logs|compiler\.set_stance|set_float32_matmul_precision)"
    r"|torch\.(set_num_threads|use_deterministic_algorithms)"
)
_GRAD_MODE = re.compile(
    r"torch\.(autograd\.(grad_mode\.)?)?(no_grad|enable_grad|set_grad_enabled|inference_mode)"
)


class Surroundings:
    def __init__(self, tape: Tape) -> None:
        self._tape = tape

    def call(self, path: str, args: list[Any], kwargs: dict[str, Any]) -> Any:
        """What the call gives, or None if it is not one of these."""
        if _AVAILABLE.fullmatch(path):  # or a report that asks first would skip its subject
            self.device(path.split(".")[-2])
            return True
        if path == "torch.device" or _CHOOSES_A_DEVICE.fullmatch(path):
            return self.device(next(iter([*args, *kwargs.values()]), "cpu"))
        if _SETS_AN_OPTION.fullmatch(path):
            self.option(path)
            return Switch()
        if path == "torch.Generator":
            return Unknown()
        if found := _GRAD_MODE.fullmatch(path):
            return self._grad_mode(found[3], [*args, *kwargs.values()])
        return "text" if _NO_EFFECT.fullmatch(path) else None

    def device(self, name: Any) -> str:
        """Moving a tensor there does nothing, so it keeps its layout."""
        name = "cuda" if type(name) is int else name
        if type(name) is not str:
            raise BadInput("a device must be named by text, such as 'cuda'")
        if name != "cpu":
            self._tape.note(f"the target chooses the device, in place of {name[:40]!r}")
        return name

    def assign(self, path: str) -> None:
        if not _OPTION.fullmatch(path):
            raise BadInput(f"setting {path} is beyond what a case may hold")
        self.option(path)

    def option(self, name: str) -> None:
        self._tape.note(f"the target chooses its own options, so {name} is ignored")

    def _grad_mode(self, name: str, args: list[Any]) -> Any:
        function = args.pop() if args and type(args[0]) is Function else None  # a bare decorator
        on = bool(args[0]) if args else True
        no_grad = on if name in ("no_grad", "inference_mode") else not on
        if name == "set_grad_enabled":
            self._tape.no_grad = no_grad
        return replace(function, no_grad=no_grad) if function else Switch(no_grad)
