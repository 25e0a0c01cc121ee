"""One call of a function, with some of its tensors laid out. It is data, as a Program is."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from urllib.parse import quote, unquote

from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.text import brief
from stridecheck.strategies.calls.arrangement import TRAITS, Arrangement

INCOMING = "incoming_grad"  # the name of the gradient that flows into a result
SECOND = f"{INCOMING}.second"  # of those that flow into its gradients in turn
SAVED = "saved"  # and of the tensors that autograd keeps for the backward pass

_OPENING = re.compile(r"\s*call [^=]*@")
_HEAD = re.compile(r"call (.+)@([0-9a-f]+)-([\w-]+)( with distinct values)?")


@dataclass(frozen=True, order=True)
class CallKey:
    """Names a call, wherever it comes among the others."""

    op: str  # the function's name
    function: str  # a digest that tells it from its namesakes
    arguments: str  # has a digest of all but the tensors' values

    def __str__(self) -> str:
        return f"{self.op}@{self.function}-{self.arguments}"


@dataclass(frozen=True)
class Trial:
    call: CallKey
    layouts: tuple[tuple[str, Arrangement], ...] = ()  # by the tensor's name; the rest are packed
    distinct: bool = False  # values that could hide a wrong read are replaced

    @property
    def op(self) -> str:
        return self.call.op

    @property
    def is_far(self) -> bool:
        return any("far" in laid for _, laid in self.layouts)

    @property
    def weight(self) -> int:
        """How far its layouts and values are from the plainest. Fewer arguments count most."""
        traits = sum(laid.complexity[0] for _, laid in self.layouts)
        return 2 * ((len(self.layouts) << len(TRAITS)) + traits) + self.distinct

    def laid_out(self, layouts: Mapping[str, Arrangement]) -> "Trial":
        return replace(self, layouts=tuple(layouts.items()))

    def halves(self) -> list["Trial"]:
        middle = len(self.layouts) // 2
        return [
            replace(self, layouts=half) for half in (self.layouts[:middle], self.layouts[middle:])
        ]

    def plainer(self) -> Iterator["Trial"]:
        """With fewer arguments laid out, and then with plainer layouts."""
        layouts = dict(self.layouts)
        if layouts:
            yield self.laid_out({})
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
        head = f"call {_escaped(str(self.call))}" + " with distinct values" * self.distinct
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
            return cls(CallKey(_unescaped(head[1]), head[2], head[3]), layouts, bool(head[4]))
        except ValueError as error:
            raise BadInput(f"{origin}: {error}") from None


def incoming_names(results: int) -> list[str]:
    return [f"{INCOMING}[{at}]" for at in range(results)] if results > 1 else [INCOMING]


def _escaped(name: str) -> str:
    """A name may hold a dict's key, and so anything at all."""
    return quote(name, safe="[]'<>@()", errors="surrogatepass")


def _unescaped(text: str) -> str:
    return unquote(text, errors="surrogatepass")
