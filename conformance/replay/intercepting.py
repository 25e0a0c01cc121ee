"""Stand between a report and each compiler, and send the calls of what comes back to a Watch."""

import sys
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from functools import partial, update_wrapper, wraps
from importlib import import_module
from operator import attrgetter
from typing import Any

import torch
from torch import Tensor

from stridecheck.conformance.replay.watching import Compiled, Watch, tensors_of
from stridecheck.conformance.targets.dynamo import keywords_of
from stridecheck.conformance.targets.target import Function, Target
from stridecheck.conformance.targets.unsupported import either
from stridecheck.conformance.torch_internals.dynamo import (
    OF_AN_EXPORT,
    OPTIMIZE,
    never_compile,
    script_for_a_caller,
)
from stridecheck.conformance.torch_internals.trees import (
    tree_leaves,
    tree_structure,
    tree_unflatten,
)

_PASSES_ON = ("torch.nn.modules.module",)  # `Module.compile`


class Interception:
    """It lasts as long as the process."""

    def __init__(self, watch: Watch, target: Target | None, name: str | None) -> None:
        self._watch, self._target, self._name = watch, target, name
        self._keywords = target and keywords_of(target)
        watch.declines = either(watch.declines, target.unsupported if target else None)
        self._made: dict[int, tuple[Any, Compiled]] = {}  # by the id of what a step gave
        self._unwatched: dict[int, Any] = {}
        self._replace(torch, "compile", self._compile)
        self._replace(import_module(OPTIMIZE[0]), OPTIMIZE[1], self._optimize)
        self._replace(torch.export, "export", partial(self._trace, "export"))
        self._replace(torch.jit, "trace", partial(self._trace, "jit_trace"))
        self._replace(torch.jit, "script", self._script)
        for path, compiler in OF_AN_EXPORT.items():
            owner, _, step = path.rpartition(".")
            self._replace(attrgetter(owner)(torch), step, partial(self._derive, compiler))

    def call_the_exports(self) -> None:
        """Those that the report has not called get their examples, once it has ended."""
        called = {id(origin.eager) for origin in self._watch.calls.values()}
        for program, origin in [*self._made.values()]:
            if isinstance(program, torch.export.ExportedProgram) and id(origin.eager) not in called:
                self._watch.line = origin.line
                self._watch.call(origin, program.module(), *origin.examples)

    def _replace(self, owner: Any, name: str, ours: Function) -> None:
        usual: Any = getattr(owner, name, None)

        def replaced(*args: Any, **kwargs: Any) -> Any:
            if torch.compiler.is_compiling() or self._watch.is_busy:
                return usual(*args, **kwargs)
            caller = sys._getframe(1).f_globals.get("__name__", "")
            is_torchs = caller.partition(".")[0] == "torch" and caller not in _PASSES_ON
            return (usual if is_torchs else partial(ours, usual))(*args, **kwargs)

        never_compile(replaced.__code__)
        if usual:
            setattr(owner, name, wraps(usual)(replaced))

    def _compile(self, usual: Function, model: Any = None, **keywords: Any) -> Any:
        if model is None:
            return partial(self._compile, usual, **keywords)
        if theirs := self._keywords:
            if theirs.get("backend") != "inductor":  # these two are inductor's
                keywords = {k: x for k, x in keywords.items() if k not in ("mode", "options")}
            keywords |= {k: x for k, x in theirs.items() if x is not None and k != "fullgraph"}
        made = usual(self._unwatched.get(id(model), [model])[0], **keywords)
        if made is model:  # it is disabled, or a class
            return made
        backend = keywords.get("backend", "inductor")
        name = self._name or (backend if isinstance(backend, str) else "its own back end")
        origin = Compiled(model, name, keywords)
        is_module = isinstance(made, torch.nn.Module)
        run = made.forward if is_module else made
        if self._target and not self._keywords:
            run = wraps(run)(partial(_on_tensors, self._target.compile, model))
            origin = origin._replace(keywords=None)

        def watched(*args: Any, **kwargs: Any) -> Any:
            if torch.compiler.is_compiling():
                return model(*args, **kwargs)
            return self._watch.call(origin, run, args, kwargs)

        never_compile(watched.__code__)
        vars(update_wrapper(watched, run)).update(vars(run))
        self._unwatched[id(watched)] = made, watched
        if is_module:
            made.forward = watched
        self._watch.has_compiled = True
        return made if is_module else watched

    def _optimize(self, usual: Function, backend: Any = "inductor", **keywords: Any) -> Any:
        keywords["fullgraph"] = keywords.pop("nopython", False)
        return torch.compile(backend=backend, **keywords)

    def _script(self, usual: Function, obj: Any, *args: Any, **kwargs: Any) -> Any:
        made = script_for_a_caller(usual, 2, obj, *args, **kwargs)
        return self._known(made, Compiled(obj, "TorchScript")) if made is not obj else made

    def _trace(self, compiler: str, usual: Function, *given: Any, **options: Any) -> Any:
        model, args, kwargs, *_ = *given, None, None, None
        model = options.get("mod", options.get("func", model))
        args = options.get("args", options.get("example_inputs", args))
        kwargs = options.get("kwargs", options.get("example_kwarg_inputs", kwargs))
        args = tuple(args) if isinstance(args, tuple | list) else (args,) * (args is not None)
        examples = args, kwargs if isinstance(kwargs, dict) else {}
        origin = Compiled(model, compiler, examples=examples, line=self._watch.line_now())
        made = self._attempt(origin, partial(usual, *given, **options))
        with suppress(Exception):  # a trace keeps the module's tensors, and its present settings
            kept = {id(x): x for x in tensors_of(model, (), {}).values()}
            self._made[id(made)] = made, origin._replace(eager=deepcopy(model, kept))
        return made

    def _derive(self, compiler: str, usual: Function, source: Any, *args: Any, **more: Any) -> Any:
        """A step from an exported program towards something that can be called."""
        same = (o for x, o in self._made.values() if x is source or str(x) == source)
        if not (origin := next(same, None)):
            return usual(source, *args, **more)
        origin = origin._replace(compiler=compiler)
        return self._attempt(origin, partial(usual, source, *args, **more))

    def _attempt(self, origin: Compiled, make: Callable[[], Any]) -> Any:
        """An error here counts as one of the call on the examples."""
        try:
            with self._watch.busy():
                return self._known(make(), origin)
        except Exception as error:
            self._watch.call(origin, partial(_raise, error), *origin.examples)
            raise

    def _known(self, made: Any, origin: Compiled) -> Any:
        """Its class is changed, since the report may need the very object."""
        self._made[id(made)], self._watch.has_compiled = (made, origin), True
        if callable(made) and not isinstance(made, torch.export.ExportedProgram | type):
            self._replace(type(made), "__call__", self._call)
        return made

    def _call(self, usual: Function, made: Any, *args: Any, **kwargs: Any) -> Any:
        if id(made) not in self._made:
            return usual(made, *args, **kwargs)
        return self._watch.call(self._made[id(made)][1], partial(usual, made), args, kwargs)


def _raise(error: Exception, *_: Any, **__: Any) -> None:
    raise error


def _on_tensors(compiler: Any, model: Function, *args: Any, **kwargs: Any) -> Any:
    """A target takes a function of tensors alone."""
    leaves, structure = tree_leaves((args, kwargs)), tree_structure((args, kwargs))

    def program(*tensors: Tensor) -> Any:
        given = [*tensors]
        filled = [given.pop(0) if isinstance(x, Tensor) else x for x in leaves]
        args, kwargs = tree_unflatten(filled, structure)
        return model(*args, **kwargs)

    return compiler(program)(*(x for x in leaves if isinstance(x, Tensor)))
