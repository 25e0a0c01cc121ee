"""One call of a function, with some of its tensors laid out. It is data, as a Program is."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from urllib.parse import quote, unquote

from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.text import brief
from stridecheck.strategies.calls.arrangement import TRAITS, Arrangement, Numbers
from stridecheck.strategies.calls.sizes import Listed, Sizes, smaller

INCOMING = "incoming_grad"  # the name of the gradient that flows into a result
SECOND = f"{INCOMING}.second"  # of those that flow into its gradients in turn
SAVED = "saved"  # and of the tensors that autograd keeps for the backward pass
BOUNDS, REFERENCE, HUGE = "bounds", "reference", "huge"

_FEW = 6  # tensors
_OPENING = re.compile(r"\s*call [^=]*@")
_OF_ROWS = (("permuted",), ("padded",), ("expanded",), ("overlapping",))
_HEAD = re.compile(
    r"call (.+)@([0-9a-f]+)-([\w-]+)(?: at (\S+))?( with distinct values)?"
    r"(?: in configuration ([0-9]{1,6}))?(?: for its (bounds|reference|huge)(?: size)?)?"
)


@dataclass(frozen=True, order=True)
class CallKey:
    """Names a call, wherever it comes among the others."""

    op: str  # the function's name
    function: str  # a digest that tells it from its namesakes
    arguments: str  # has a digest of all but the tensors' values
    sizes: Sizes = ()  # if its arguments are a function of them
    listed: Listed = field(default_factory=dict, compare=False, repr=False)  # likewise
    seed: int | None = field(default=None, compare=False, repr=False)  # its own, for those

    def __str__(self) -> str:
        sizes = ",".join("=".join(map(_escaped, pair)) for pair in self.sizes)
        return f"{self.op}@{self.function}-{self.arguments}" + f" at {sizes}" * bool(sizes)

    def at(self, sizes: Sizes) -> "CallKey":
        return replace(self, sizes=sizes)


@dataclass(frozen=True)
class Trial:
    call: CallKey
    layouts: tuple[tuple[str, Arrangement], ...] = ()  # by the tensor's name; the rest are packed
    distinct: bool = False  # values that could hide a wrong read are replaced
    config: int = 0  # which of their configurations autotuned kernels take
    asks: str = ""  # BOUNDS, REFERENCE or HUGE, in place of a comparison with its twin

    @property
    def op(self) -> str:
        return self.call.op

    @property
    def blamed(self) -> tuple[tuple[str, Arrangement], ...]:
        """For its bounds, a tensor is offset only to bring its end to a guard page."""
        return () if self.asks else self.layouts

    @property
    def is_far(self) -> bool:
        return self.asks == HUGE or any("far" in laid for _, laid in self.layouts)

    @property
    def weight(self) -> int:
        """How far its layouts and values are from the plainest. Fewer arguments count most."""
        traits = sum(laid.complexity[0] for _, laid in self.layouts)
        return 2 * ((len(self.layouts) << len(TRAITS)) + traits) + self.distinct

    def laid_out(self, layouts: Mapping[str, Arrangement]) -> "Trial":
        return replace(self, layouts=tuple(layouts.items()))

    def fitted(self, shapes: Mapping[str, Numbers]) -> "Trial":
        """With its layouts on tensors of these shapes, if they suit them."""
        fitted = {n: replace(laid, shape=shapes.get(n, laid.shape)) for n, laid in self.layouts}
        return self.laid_out(fitted) if all(map(Arrangement.is_valid, fitted.values())) else self

    def smaller(self) -> Iterator["Trial"]:
        """Its layouts have yet to be fitted. A gap takes fewer elements to show than rows do."""
        gapped = {
            name: Arrangement(laid.shape).having(gapped=(1,)) if laid.names in _OF_ROWS else laid
            for name, laid in self.layouts
        }
        for sizes in smaller(self.call.sizes, self.call.listed) if self.asks != HUGE else ():
            trial = replace(self, call=self.call.at(sizes))
            yield from dict.fromkeys([trial, trial.laid_out(gapped)])
        if self.call.sizes and self.laid_out(gapped).weight < self.weight:
            yield self.laid_out(gapped)

    def halves(self) -> list["Trial"]:
        middle = len(self.layouts) // 2
        return [
            replace(self, layouts=half) for half in (self.layouts[:middle], self.layouts[middle:])
        ]

    def parts(self) -> list["Trial"]:
        """To try in its place, if it shows nothing."""
        if len(self.layouts) > _FEW:
            return self.halves()
        if len(self.layouts) > 1:
            return [replace(self, layouts=(each,)) for each in self.layouts]
        return []

    def plainer(self) -> Iterator["Trial"]:
        """With fewer arguments laid out, and then with plainer layouts."""
        layouts = dict(self.layouts)
        if layouts:
            yield self.laid_out({})
        if self.asks == BOUNDS:
            yield replace(self, asks="")
        yield from (replace(self, config=config) for config in range(self.config))
        if len(layouts) > 3:
            yield from self.halves()
        if len(layouts) > 1:
            yield from (self.laid_out({name: laid}) for name, laid in layouts.items())
        for name in layouts:
            yield self.laid_out({other: laid for other, laid in layouts.items() if other != name})
        if self.distinct:
            yield replace(self, distinct=False)
        # A fast path may need all of them to be alike.
        for trait in dict.fromkeys(trait for laid in layouts.values() for trait in laid.names):
            plainer = {name: laid.without(trait) for name, laid in layouts.items()}
            if len(layouts) > 1 and all(laid.is_valid() for laid in plainer.values()):
                yield self.laid_out(plainer)
        for name, laid in layouts.items():
            yield from (self.laid_out(layouts | {name: each}) for each in laid.plainer())

    def lines(self) -> tuple[str, ...]:
        head = f"call {replace(self.call, op=_escaped(self.op))}"
        head += " with distinct values" * self.distinct
        head += f" in configuration {self.config}" * bool(self.config)
        head += f" for its {self.asks}" * bool(self.asks) + " size" * (self.asks == HUGE)
        return (head, *(f"{_escaped(name)}: {laid}" for name, laid in self.layouts))

    @staticmethod
    def is_written_in(lines: Sequence[str]) -> bool:
        """As opposed to Python, which may have a variable named `call`."""
        return bool(lines) and bool(_OPENING.match(lines[0]))

    @classmethod
    def parse(cls, lines: Sequence[str], origin: str) -> "Trial":
        """The inverse of `lines`."""
        first, *rest = [line.strip() for line in lines] or [""]
        if not (head := _HEAD.fullmatch(first)):
            raise BadInput(f"{origin}: {brief(first)} does not name a call")
        try:
            parts = (line.rpartition(":") for line in rest)
            layouts = tuple((_unescaped(name), Arrangement.parse(text)) for name, _, text in parts)
            pairs = (pair.partition("=") for pair in (head[4] or "").split(",") if pair)
            sizes = tuple((_unescaped(name), _unescaped(value)) for name, _, value in pairs)
            call = CallKey(_unescaped(head[1]), head[2], head[3], sizes)
            return cls(call, layouts, bool(head[5]), int(head[6] or 0), head[7] or "")
        except ValueError as error:
            raise BadInput(f"{origin}: {error}") from None


def incoming_names(results: int) -> list[str]:
    return [f"{INCOMING}[{at}]" for at in range(results)] if results > 1 else [INCOMING]


def _escaped(name: str) -> str:
    """A name may hold a dict's key, and so anything at all."""
    return quote(name, safe="[]'<>@()", errors="surrogatepass")


def _unescaped(text: str) -> str:
    return unquote(text, errors="surrogatepass")
