"""The ways into a package, and the call that a new frame stands for."""

from inspect import getattr_static
from types import FrameType, MethodType
from typing import Any, NamedTuple

import torch
from torch.autograd import Function

from stridecheck.conformance.calls.recording import frames
from stridecheck.conformance.calls.recording.index import Index, Offered
from stridecheck.conformance.calls.recording.natives import APPLY_IS_NATIVE, call_native, is_native
from stridecheck.conformance.calls.recording.scope import Scope
from stridecheck.conformance.calls.running.naming import name_of
from stridecheck.conformance.torch_internals.modes import is_forward_ad_on
from stridecheck.conformance.torch_internals.ops import (
    OpOverload,
    OpOverloadPacket,
    body_of,
    definition_of,
    qualified_name,
)

# Each calls its first argument, which may be the package's.
_GO_BETWEENS: list[Any] = [
    *(torch.nn.Module.__call__, OpOverload.__call__, OpOverloadPacket.__call__, call_native),
    *([] if APPLY_IS_NATIVE else [vars(Function)["apply"].__func__]),
]


class Callee(NamedTuple):
    package: str
    op: str
    home: str  # tells it from its namesakes
    fn: Any

    @property
    def owner(self) -> Any:
        """The module or other object that is called."""
        return self.fn.__self__ if type(self.fn) is MethodType else self.fn


class Entered(NamedTuple):
    callee: Callee
    args: list[Any]
    kwargs: dict[str, Any]
    grad: bool  # whether the caller had it enabled


class EntryPoints:
    def __init__(self, scope: Scope, index: Index) -> None:
        self._scope, self._index = scope, index
        self.applied: tuple[type, bool] = Function, True  # the latest, and the grad mode there
        self._go_betweens = {id(fn.__code__): fn for fn in _GO_BETWEENS}
        index.by_code.update({code: [] for code in self._go_betweens})

    def entered(self, frame: FrameType) -> Entered | None:
        """None if the frame is not the start of a call that could be made again."""
        code, variables, grad = frame.f_code, frame.f_locals, torch.is_grad_enabled()
        if between := self._go_betweens.get(id(code)):
            (subject, *args), kwargs = frames.arguments(between, variables)
            callee = self._behind(subject)
            return Entered(callee, args, kwargs, grad) if callee.package else None
        for offered in self._index.by_code.get(id(code), ()):
            if not offered.is_running(variables):
                continue
            if offered.owner and issubclass(offered.owner, Function):
                return self._in_forward(offered.owner, offered.function, variables)
            called = self._through(offered, *frames.arguments(offered.function, variables))
            return Entered(*called, grad)
        module = frame.f_globals.get("__name__")
        # Such as a closure that the package gave the test.
        if (
            self._scope[module]
            and self._is_tests(frame.f_back)
            and (fn := frames.function_of(frame))
        ):
            callee = Callee(self._scope[module], code.co_name, f"{module}.{code.co_qualname}", fn)
            return Entered(callee, *frames.arguments(fn, variables), grad)
        return None

    def _in_forward(self, owner: Any, forward: Any, variables: dict[str, Any]) -> Entered | None:
        """A native `apply` has no frame, so its arguments are read from that of `forward`."""
        if is_forward_ad_on():  # `apply` turns that off, so this call is direct
            return None
        kind, grad = self.applied if issubclass(self.applied[0], owner) else (owner, True)
        self.applied = Function, True
        args, kwargs = frames.arguments(forward, variables, by_position=True)
        takes_context = owner.setup_context is Function.setup_context
        return Entered(self._behind(kind), args[takes_context:], kwargs, grad)

    def _is_tests(self, frame: FrameType | None) -> bool:
        name = frame and frame.f_globals.get("__name__")
        return frame is not None and (frames.is_doctest(frame) or self._scope.is_test(str(name)))

    def _behind(self, subject: Any) -> Callee:
        scope = self._scope
        if is_native(subject):
            place, _ = self._index.names[id(subject)]
            return Callee(scope[place.partition(":")[0]], subject.__name__, place, subject)
        if isinstance(subject, OpOverload | OpOverloadPacket):
            name, defined = qualified_name(subject), definition_of(subject)
            package = scope.of(body_of(defined)) if defined else scope[name.partition("::")[0]]
            return Callee(package, name_of(subject), name, subject)
        is_class = isinstance(subject, type)
        kind = subject if is_class else type(subject)
        if kind.__module__ == torch.nn.utils.parametrize.__name__:
            kind = kind.__bases__[0]
        package = scope.of(kind) or scope.of(getattr_static(kind, "forward", None))
        return self._member(package, kind, "forward", subject.apply if is_class else subject)

    def _through(
        self, offered: Offered, args: list[Any], kwargs: dict[str, Any]
    ) -> tuple[Callee, list[Any], dict[str, Any]]:
        package, fn, kind = self._scope[offered.module], offered.thing, offered.owner
        if fn is not offered.function:
            args = args[1:]
        elif offered.is_bound:
            subject, *args = args
            fn, kind = (
                MethodType(fn, subject),
                subject if isinstance(subject, type) else type(subject),
            )
        if kind:
            return self._member(package, kind, offered.name, fn), args, kwargs
        callee = Callee(package, offered.name, f"{offered.module}.{offered.name}", fn)
        return callee, args, kwargs

    def _member(self, package: str, kind: type, name: str, fn: Any) -> Callee:
        """A test's subclass goes by the package's class."""
        kind = next((base for base in kind.__mro__ if self._scope.of(base)), kind)
        suffix = "" if name in ("forward", "__call__") else f".{name}"
        home = f"{kind.__module__}.{kind.__qualname__}{suffix}"
        return Callee(package, kind.__name__ + suffix, home, fn)
