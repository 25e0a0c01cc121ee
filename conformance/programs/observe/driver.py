"""Drives one target: it knows what the target offers, and makes the calls."""

import inspect
import operator
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import cache, partial
from typing import Any

from stridecheck.conformance.harness.heartbeat import Heartbeat
from stridecheck.conformance.harness.interface import Unusable
from stridecheck.conformance.programs.observe.capabilities import (
    find_constants,
    find_dtypes,
    find_forms,
    find_observers,
    find_vocabulary,
    reads_slowly,
    validate,
)
from stridecheck.conformance.programs.observe.spelling import creates, spell
from stridecheck.conformance.refusal_words import is_out_of_gpu_memory
from stridecheck.conformance.targets.faults import adapter_fault, blaming
from stridecheck.conformance.targets.loading import Loaded
from stridecheck.reference_impl.errors import Unspecified
from stridecheck.reference_impl.program import Const, Step
from stridecheck.reference_impl.program.interpret import Interpreter, Scope
from stridecheck.reference_impl.registry import OPS
from stridecheck.strategies.inputs import storage_step

NOT_OFFERED = LookupError("the target lacks the op, this spelling of it, a dtype or an argument")
THREADS = 3  # for a large case; an odd number divides few sizes evenly
PATIENCE = 10  # times the time limit, for a large case
_MISTAKES = (NameError, ImportError, AttributeError)
TORCH_ERRORS: tuple[type[Exception], ...] = (
    NotImplementedError,
    IndexError,
    ValueError,
    TypeError,
    OverflowError,
    RuntimeError,
)


class Driver:
    stand_in: "Driver | None" = None  # the quickest

    def __init__(self, loaded: Loaded, heartbeat: Heartbeat | None = None) -> None:
        self.loaded = loaded
        self.target = target = loaded.target
        self.heartbeat = heartbeat or Heartbeat()
        self.timeout = target.timeout or (120.0 if target.compile else 10.0)
        self.held_to = loaded.held_to
        self.replaced = {op: how for op, how in target.ops.items() if callable(how)}
        with blaming(loaded.name):
            validate(loaded)
            self.constants = find_constants(target)
            self._interpreter = Interpreter(target.library, self.constants, self.replaced)
            with self.context(), warnings.catch_warnings(action="ignore"):
                dtypes, self._sample = find_dtypes(loaded, self.constants, self.call)
                self._forms = cache(partial(find_forms, target, sample=self._sample()))
                self.vocabulary = find_vocabulary(loaded, dtypes, self._forms)
                self.observers = find_observers(loaded, self._sample, dtypes[0])
                if reads_slowly(self.observers["values"], self._counting):
                    self.vocabulary = replace(self.vocabulary, slow=True)
        writes = "setitem" in self.vocabulary.offered
        self.write = self.replaced.get("setitem", operator.setitem) if writes else None

    def _counting(self, count: int) -> Any:
        vocabulary = self.vocabulary
        return self.call(storage_step("x", vocabulary.dtypes[0], count, 1, vocabulary.offered), {})

    def context(self) -> AbstractContextManager[Any]:
        return self.target.context() if self.target.context else nullcontext()

    def suited_to(self, large: bool) -> AbstractContextManager[Any]:
        return self._for_a_large_case() if large else nullcontext()

    @contextmanager
    def _for_a_large_case(self) -> Iterator[None]:
        """It gets more time, and threads, without which a kernel does not split its work."""
        with ExitStack() as stack:
            stack.enter_context(self.heartbeat.patient(PATIENCE))
            if (torch := sys.modules.get("torch")) and (usual := torch.get_num_threads()) < THREADS:
                torch.set_num_threads(THREADS)
                stack.callback(torch.set_num_threads, usual)
            yield

    def require_usable(self) -> None:
        try:
            with self.context():
                (self.observers["values"] or id)(self._sample())
        except Exception as error:
            raise Unusable(str(error)) from None

    def call(self, step: Step, scope: Scope) -> Any:
        target = self.target
        result = self._interpreter.call(self.spell(step) if step.op in target.ops else step, scope)
        return target.adopt(result) if target.adopt and creates(step) else result

    def spell(self, step: Step) -> Step:
        return spell(step, self.target, self.constants)

    def error_class(self, error: BaseException) -> str:
        for own, meant in self.target.errors.items():
            if isinstance(error, own):
                return meant.__name__
        return torch_class(error)

    def is_unsupported(self, step: Step | None, error: Exception) -> bool:
        """Whether the target lacks what a step asks for. A bug in its adapter ends the run."""
        if step and not self.offers(step):
            return True
        if isinstance(error, Unspecified):  # the reference, as a target, does not round
            return True
        if is_out_of_gpu_memory(error):
            return True
        with blaming(self.loaded.name):
            if self.target.unsupported(error):
                return True
        if isinstance(error, _MISTAKES) and self.raised_at_home(error):
            raise adapter_fault(self.loaded.name, error)
        return False

    def lacks(self, step: Step) -> bool:
        """An op with no rule is not even tried unless it is offered: its name may mean anything."""
        return step.op not in OPS and not self.offers(step)

    def offers(self, step: Step) -> bool:
        if step.form not in self._forms(step.op):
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
        users = not home.__name__.startswith("stridecheck.conformance.")
        return users and trace is not None and trace.tb_frame.f_globals is vars(home)


def torch_class(error: BaseException) -> str:
    """The name of the error's class, or of the base class that torch would raise."""
    return next((c for c in TORCH_ERRORS if isinstance(error, c)), type(error)).__name__


def _accepts(function: Callable[..., Any], count: int, keywords: dict[str, Any]) -> bool:
    try:
        inspect.signature(function).bind(*[None] * count, **keywords)
    except TypeError:
        return False
    except ValueError:  # a built-in function may not tell its signature
        pass
    return True
