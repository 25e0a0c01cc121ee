"""A target made ready to run: what it offers has been found out, and its calls are spelled."""

import inspect
import operator
import sys
import warnings
from collections.abc import Callable, Container
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

from conformance.checking.detect import find_constants, find_observers, find_vocabulary, validate
from conformance.checking.pulse import Pulse
from conformance.loading import Loaded, adapter_fault, blaming
from reference_impl.dtypes import DTYPES
from reference_impl.program import Const, Step
from reference_impl.program.interpret import Interpreter, Scope
from reference_impl.program.trace import run_steps
from reference_impl.registry import OPS, Family, Form
from reports.record import KINDS

_MISTAKES = (NameError, ImportError, AttributeError)
TORCH_ERRORS: tuple[type[Exception], ...] = (
    NotImplementedError,
    IndexError,
    ValueError,
    TypeError,
    OverflowError,
    RuntimeError,
)


class Unusable(Exception):
    """The target can no longer do what it did at first, as after a failed assertion on a GPU."""


class Subject:
    def __init__(self, loaded: Loaded, pulse: Pulse | None = None) -> None:
        self.loaded = loaded
        self.target = target = loaded.target
        self.pulse = pulse or Pulse()
        self.timeout = target.timeout or (120.0 if target.compile else 10.0)
        self.held_to = frozenset(KINDS) - set(target.not_promised)
        self.replaced = {op: how for op, how in target.ops.items() if callable(how)}
        with blaming(loaded.name):
            validate(loaded)
            self.constants = find_constants(target)
            self._interpreter = Interpreter(target.library, self.constants, self.replaced)
            with self.context(), warnings.catch_warnings(action="ignore"):
                self.vocabulary, self._sample = find_vocabulary(loaded, self.constants, self.call)
                self.observers = find_observers(loaded, self._sample, self.vocabulary.dtypes[0])
        writes = "setitem" in self.vocabulary.offered
        self.write = self.replaced.get("setitem", operator.setitem) if writes else None
        quicker = target.stand_in
        self.stand_in = Subject(loaded._replace(target=quicker), pulse) if quicker else None

    def context(self) -> AbstractContextManager[Any]:
        return self.target.context() if self.target.context else nullcontext()

    def require_usable(self) -> None:
        """An error that sticks to the process would make a finding of every later program."""
        try:
            with self.context():
                (self.observers["values"] or id)(self._sample())
        except Exception as error:
            first_line = str(error).strip().partition("\n")[0]
            raise Unusable(f"could no longer make a tensor: {first_line}") from None

    def call(self, step: Step, scope: Scope) -> Any:
        target = self.target
        result = self._interpreter.call(self.spell(step) if step.op in target.ops else step, scope)
        return target.adopt(result) if target.adopt and self.creates(step) else result

    def creates(self, step: Step) -> bool:
        return OPS[step.op].family is Family.CREATE and not step.operands

    def spell(self, step: Step) -> Step:
        """The step as this target takes it."""
        how = self.target.ops.get(step.op)
        if how is None:
            return step
        step = _by_position(step)
        if self.target.only_listed_ops and self.creates(step):
            step = _with_dtype(step, self.constants)
        if callable(how):
            return step
        if how == step.op and step.form in (Form.ATTRIBUTE, Form.OPERATOR):
            return step
        in_library = hasattr(self.target.library, how.partition(".")[0])
        return step._replace(op=how, form=Form.FUNCTION if in_library else Form.METHOD)

    def error_class(self, error: BaseException) -> str:
        for own, meant in self.target.errors.items():
            if isinstance(error, own):
                return meant.__name__
        return torch_class(error)

    def is_unsupported(self, step: Step | None, error: Exception) -> bool:
        """Whether the target lacks what a step asks for. A bug in its adapter ends the run."""
        if step and not self.offers(step):
            return True
        with blaming(self.loaded.name):
            if self.target.unsupported(error):
                return True
        if isinstance(error, _MISTAKES) and self.raised_at_home(error):
            raise adapter_fault(self.loaded.name, error)
        return False

    def offers(self, step: Step) -> bool:
        vocabulary = self.vocabulary
        if step.op not in vocabulary.offered or (step.op, step.form) in vocabulary.lacking:
            return False
        named = [*step.args, *(value for _, value in step.kwargs)]
        if any(type(v) is Const and v.name not in self.constants for v in named):
            return False
        if step.op in self.replaced:
            spelled = self.spell(step)
            return _accepts(self.replaced[step.op], len(spelled.args), dict(spelled.kwargs))
        return True

    def raised_at_home(self, error: Exception) -> bool:
        """Whether the error arose in the user's own file, not in a library that it calls."""
        trace = error.__traceback__
        while trace and trace.tb_next:
            trace = trace.tb_next
        home = self.loaded.home
        users = not home.__name__.startswith("conformance.")
        return users and trace is not None and trace.tb_frame.f_globals is vars(home)

    def in_elements(self, value: Any, dtype: str) -> Any:
        """Strides or an offset, from the target's unit."""
        if not self.target.strides_in_bytes or value is None:
            return value
        size = DTYPES[dtype].itemsize
        return tuple(v // size for v in value) if isinstance(value, tuple) else value // size

    def environment(self) -> dict[str, str]:
        library = self.target.library
        name = getattr(library, "__name__", "").partition(".")[0]
        versions = {
            module: str(vars(sys.modules[module])["__version__"])
            for module in (name, "torch")
            if module in sys.modules and "__version__" in vars(sys.modules[module])
        }
        return versions | dict(self.target.environment)


def torch_class(error: BaseException) -> str:
    """The name of the error's class, or of the base class that torch would raise."""
    return next((c for c in TORCH_ERRORS if isinstance(error, c)), type(error)).__name__


@cache
def _signature(op: str) -> inspect.Signature:
    return inspect.signature(OPS[op].rule)


def _by_position(step: Step) -> Step:
    """One spelling of a call, so that an adapter need not know all of torch's."""
    if step.form is Form.METHOD and (at := OPS[step.op].receiver):
        receiver, *others = step.args
        step = step._replace(form=Form.FUNCTION, args=(*others[:at], receiver, *others[at:]))
    signature = _signature(step.op)
    try:
        bound = signature.bind(*step.args, **dict(step.kwargs))
    except TypeError:
        return step
    given, args = bound.arguments, list[Any]()
    names, parameters = signature.parameters, list(signature.parameters.values())
    for at, parameter in enumerate(parameters):
        if parameter.kind is parameter.VAR_POSITIONAL:
            # Sizes come one by one, as a sequence, or by the keyword that follows in the rule.
            rest = given.pop(parameter.name, ())
            if not rest and parameters[at + 1].name in given:
                rest = (given.pop(parameters[at + 1].name),)
            args += [rest] if rest and all(type(item) is int for item in rest) else rest
        elif parameter.kind > parameter.VAR_POSITIONAL:
            break
        elif parameter.name in given:
            args.append(given.pop(parameter.name))
        elif isinstance(parameter.default, int) and any(
            later.name in given and later.kind is parameter.kind for later in parameters[at:]
        ):
            args.append(parameter.default)
        else:
            break
    named = tuple(pair for pair in step.kwargs if pair[0] in given or pair[0] not in names)
    return step._replace(args=tuple(args), kwargs=named)


def _with_dtype(step: Step, constants: Container[str]) -> Step:
    """Name the dtype that torch would choose, since another library has defaults of its own."""
    made = run_steps([step._replace(result="x")]).get("x")
    if made is None or made.dtype.name not in constants:
        return step
    return step._replace(
        kwargs=tuple({**dict(step.kwargs), "dtype": Const(made.dtype.name)}.items())
    )


def _accepts(function: Callable[..., Any], count: int, keywords: dict[str, Any]) -> bool:
    try:
        inspect.signature(function).bind(*[None] * count, **keywords)
    except TypeError:
        return False
    except ValueError:  # a built-in function may not tell its signature
        pass
    return True
