"""A function with its example arguments, and the tensors among them by name."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from inspect import unwrap
from itertools import islice
from math import inf
from typing import Any

import torch
from msgspec.structs import replace
from torch import Tensor

from stridecheck.conformance.calls.devices import in_use
from stridecheck.conformance.calls.running.fakes import is_custom
from stridecheck.conformance.calls.running.held import held_by
from stridecheck.conformance.calls.running.naming import (
    digest,
    literal_of,
    name_of,
    portrait,
    positional_names,
    settings_of,
)
from stridecheck.conformance.calls.running.options import CallOptions, Names, is_among, read_options
from stridecheck.conformance.calls.state.undoing import off_disk
from stridecheck.conformance.tensors import as_integers, has_memory
from stridecheck.conformance.torch_internals.ops import operator_of
from stridecheck.conformance.torch_internals.trees import (
    keystr,
    tree_flatten_with_path,
    tree_unflatten,
)
from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.layout.core import Layout
from stridecheck.reference_impl.text import brief, unknown
from stridecheck.strategies.calls.arrangement import Arrangement
from stridecheck.strategies.calls.sizes import Sizes
from stridecheck.strategies.calls.trial import INCOMING, CallKey

MOST_HELD = 1000  # tensors that are copied for each run


class Call:
    """A subclass may change how it is run, and what is tried."""

    focus: tuple[str, ...] = ()  # if any, other tensors are laid out only along with these
    lays_out_saved = False  # the tensors that autograd saves
    prefers_no_mode = False  # so it gets one only if it is random, or leaves memory unwritten
    draws_layouts = True  # unasked, which makes its findings depend on the seed
    most_watched = inf  # ops; a mode costs each several times what a small one takes
    compiles = False  # so that it is worth nothing uncompiled
    needs_its_backward = True  # if not, one that fails as given is left out
    may_describe_layout = False  # as `is_contiguous` does
    is_chosen = True  # by the user, so that a check which shows too little is no pass
    tries_everything = False  # the negative bit, and far strides on the last dimension
    is_a_copy = False  # so that all its objects may be put back after each run
    has_margins = True  # round its tensors, for a kernel that overruns them
    remake: Callable[[Sizes], Any] | None = None  # its args, if they are a function of sizes
    is_drawn = False  # and that has parameters
    most_accesses = inf  # in one run, by interpreted kernels
    differentiates: Sequence[str] = ()  # if any, the only results that get a gradient

    def __init__(
        self,
        fn: Callable[..., Any],
        args: Any,
        kwargs: Any = None,
        options: Any = None,
        like: Any = None,
    ) -> None:
        """Its arguments have the names that they have in the function `like`, if there is one."""
        check_parts(fn, args, kwargs, options)
        self.fn, self.name = fn, name_of(fn)
        self.options = read_options(options or {})
        self._positional = positional_names(fn if like is None else like, len(args))
        self.given = list(args), dict(kwargs or {})
        found, self._structure = tree_flatten_with_path(self.given)
        self.leaves = [leaf for _, leaf in found]
        self.names = [self._name(path) for path, _ in found]
        if len(set(self.names)) < len(self.names):
            self._positional = [f"args[{at}]" for at in range(len(args))]
            self.names = [self._name(path) for path, _ in found]
        tensors = {name: x for name, x in zip(self.names, self.leaves) if isinstance(x, Tensor)}
        self.ways = held_by(fn, dict(zip(self.names, self.leaves)))
        first = {id(way.thing): name for name, way in reversed(self.ways.items())}
        self.held = {n: way for n, way in self.ways.items() if first[id(way.thing)] == n}
        if not tensors and not self.held:
            raise BadInput(f"there is no tensor among the arguments of {self.name}, or within them")
        first = {id(x): name for name, x in reversed(tensors.items())}
        # A tensor that is given twice stays one tensor, under its first name.
        self.repeats = {n: first[id(x)] for n, x in tensors.items() if first[id(x)] != n}
        tensors = {n: as_integers(x) for n, x in tensors.items() if n not in self.repeats}
        # The function gets these in their own dtypes again.
        self.labels = {
            n: x.dtype
            for n, x in zip(self.names, self.leaves)
            if n in tensors and x is not tensors[n]
        }
        tensors |= {name: way.thing for name, way in islice(self.held.items(), MOST_HELD)}
        self.unvaried = {name: why for name, x in tensors.items() if (why := why_unvaried(x))}
        self.tensors = {name: x for name, x in tensors.items() if name not in self.unvaried}
        self.devices = in_use(self.tensors.values())
        self.skipped = self._resolve(self.options.skip_args, [INCOMING])
        self.scratch = self._resolve(self.options.scratch or (), [INCOMING, "result"])

    def adopt(self, run: CallOptions) -> None:
        """The options of a whole run add to its own."""
        own, names = self.options, [*self.names, *self.ways, INCOMING]
        self.options = replace(
            own,
            skip_layouts=tuple(dict.fromkeys(own.skip_layouts + run.skip_layouts)),
            bounds=own.bounds and run.bounds,
            extra_layouts=own.extra_layouts + run.extra_layouts,
            examples=run.examples if own.examples is None else own.examples,
        )
        asked = map(str, run.skip_args)
        self.skipped += tuple(each for each in asked if any(is_among(n, [each]) for n in names))
        self.scratch += tuple(map(str, run.scratch or ()))

    @property
    def expression(self) -> str:
        """The call as Python: each argument by its name, and a plain one with its value."""
        (args, kwargs), words = self.given, list[str]()
        by_keyword, all_named = False, all(map(str.isidentifier, self._positional))
        for at, (name, value) in enumerate((*zip(self._positional, args), *kwargs.items())):
            text = literal_of(value)
            by_keyword |= at >= len(args) or bool(text and all_named)
            words.append(f"{name}=" * by_keyword + (text or self.repeats.get(name, name)))
        is_applied = getattr(self.fn, "__name__", None) == "apply" != self.name
        return f"{self.name}{'.apply' * is_applied}({', '.join(words)})"

    @property
    def has_own_leaves(self) -> bool:
        """Whether an argument or its own module requires a gradient. A model that it only refers
        to may be one that it trains itself."""
        module = getattr(self.fn, "__self__", self.fn)
        own = [*self.leaves, *(module.parameters() if isinstance(module, torch.nn.Module) else ())]
        return any(isinstance(x, Tensor) and x.requires_grad for x in own)

    @property
    def own_op(self) -> str:
        """Its name, if the function is one of PyTorch's ops itself."""
        fn, op = unwrap(self.fn), operator_of(self.fn)
        home = str(getattr(getattr(fn, "__objclass__", fn), "__module__", None))
        is_plain = not hasattr(fn, "__func__") and not isinstance(fn, torch.nn.Module)
        return self.name * (
            home.partition(".")[0] == "torch" and is_plain and not (op and is_custom(op))
        )

    def is_parameter(self, name: str) -> bool:
        """Or a parameter's gradient, which lies as it does."""
        holder = self.held[name].holders[-1] if name in self.held else None
        return any(issubclass(type(x), torch.nn.Parameter) for x in (self.tensors[name], holder))

    def unpassed(self, layouts: Iterable[tuple[str, Arrangement]]) -> list[str]:
        """The tensors of modules and optimizers that these move. Nobody passes those."""
        owners = torch.nn.Module, torch.optim.Optimizer
        moved = (n for n, laid in layouts if n in self.held and laid != self.as_given(n))
        return [n for n in moved if any(issubclass(type(x), owners) for x in self.held[n].holders)]

    def is_fixed(self, name: str) -> bool:
        """Whether it keeps its own layout. Nobody passes a global, so it can have no other."""
        return is_among(name, self.skipped) or (name in self.held and self.held[name].is_global)

    def key(self, home: str = "") -> CallKey:
        arguments = [(name, portrait(leaf, home)) for name, leaf in zip(self.names, self.leaves)]
        function = digest(portrait(self.fn, home))
        return CallKey(self.name, function, digest(arguments, settings_of(self.fn, home)))

    def at(self, sizes: Sizes) -> "Call | None":
        """As for a Family."""
        return None if sizes else self

    def as_given(self, name: str) -> Arrangement:
        x = self.tensors[name]
        laid = Arrangement.like(Layout(tuple(x.shape), x.stride(), int(x.storage_offset())))
        lazy = laid.having(negative=()) if x.is_neg() else laid.having(conjugate=())
        return lazy if (x.is_neg() or x.is_conj()) and lazy.is_valid() else laid

    def starting_layouts(self, packed: bool) -> dict[str, Arrangement]:
        """For the arguments that a trial does not lay out. One that is skipped keeps its own."""
        kept = [name for name in self.tensors if not packed or self.is_fixed(name)]
        return {name: laid for name in kept if (laid := self.as_given(name)).traits}

    def arguments(self, tensors: Mapping[str, Tensor]) -> tuple[list[Any], dict[str, Any]]:
        """With these in place of the example's, in containers of their own."""
        names = [self.repeats.get(name, name) for name in self.names]
        tensors = {n: x.view(self.labels[n]) if n in self.labels else x for n, x in tensors.items()}
        leaves = [tensors.get(name, off_disk(leaf)) for name, leaf in zip(names, self.leaves)]
        args, kwargs = tree_unflatten(leaves, self._structure)
        return args, kwargs

    def run(self, args: list[Any], kwargs: dict[str, Any]) -> Any:
        return self.fn(*args, **kwargs)

    def context(self) -> AbstractContextManager[Any]:
        """Around the forward and the backward pass."""
        return nullcontext()

    def is_unsupported(self, error: BaseException) -> bool:
        return False

    def _name(self, path: Any) -> str:
        _, argument, *inner = path
        outer = argument.key if hasattr(argument, "key") else self._positional[argument.idx]
        return f"{outer}{keystr(tuple(inner))}"

    def _resolve(self, chosen: Names, others: list[str]) -> tuple[str, ...]:
        names = []
        for each in chosen:
            if isinstance(each, int) and not 0 <= each < len(self._positional):
                raise BadInput(f"{self.name} is given no argument at position {each}")
            name = self._positional[each] if isinstance(each, int) else each
            known = [*self.names, *self.ways, *others]
            if not is_among(name, others) and not any(is_among(n, [name]) for n in known):
                raise unknown("argument", name, known)
            names.append(self.repeats.get(name, name))
        return tuple(names)


def why_unvaried(x: Tensor) -> str | None:
    """Why a tensor has no other layout to be given, if it has none."""
    if x.is_nested:
        return "nested"
    if x.layout != torch.strided:
        return "sparse" if "sparse" in str(x.layout) else f"in {x.layout} form"
    if x.is_quantized:
        return "quantised"
    if type(x) not in (Tensor, torch.nn.Parameter):
        return f"a {type(x).__name__}"
    if x.is_meta or not x.numel():
        return "on the meta device" if x.is_meta else "empty"
    if not has_memory(x) or not x.untyped_storage().nbytes():
        return "without memory"
    return f"of {x.dtype}" if as_integers(x) is not x else None


def check_parts(fn: Any, args: Any, kwargs: Any, options: Any) -> None:
    if not callable(fn):
        raise BadInput(f"fn must be a function, not {_kind(fn)}")
    if isinstance(fn, type) and issubclass(fn, torch.autograd.Function):
        raise BadInput(f"fn is a class; give {fn.__name__}.apply")
    if not isinstance(args, tuple | list):
        raise BadInput(f"args must be a tuple, as in (x,), not {_kind(args)}")
    for name, given in (("kwargs", kwargs), ("options", options)):
        if given is not None and not isinstance(given, Mapping):
            raise BadInput(f"{name} must be a dict, not {_kind(given)}")


def _kind(value: Any) -> str:
    return "a tensor" if isinstance(value, Tensor) else brief(value)
