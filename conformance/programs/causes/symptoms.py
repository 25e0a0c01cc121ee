"""What a divergence looks like, without what varies from one program to the next."""

import re

from stridecheck.conformance.harness.findings import Divergence
from stridecheck.conformance.programs.observe.aspects import ASPECTS
from stridecheck.reference_impl.dtypes import DTYPES

_PARTICULARS = re.compile(
    rf"\[[^]]*\]+|\([^)]*\)+|'[^']*'|\"[^\"]*\"|\S*\d\S*|\b(?:torch\.)?(?:{'|'.join(DTYPES)})\b"
    r"|\b(?:Long|Int|Short|Char|Byte|Half|Float|Double|Bool|Complex\w+)\b"
)
_ASSERTION = re.compile(r"INTERNAL ASSERT FAILED at \S*?(\w+)\.\w+\"?:\d+, please [^.]*\.")
GIST_WORDS = 7


def alike(one: Divergence, other: Divergence) -> bool:
    return one.kind == other.kind and symptom_of(one) == symptom_of(other)


def identical(one: Divergence, other: Divergence) -> bool:
    """For one example on two targets. An error's text may name its target, and a call's results
    are rounded text."""
    loosely = one.aspect in ("error", "process") or one.evidence
    same = one.names == other.names if loosely else repr(one[:5]) == repr(other[:5])
    return same and alike(one, other)


def symptom_of(divergence: Divergence) -> str:
    kind, aspect, expected, actual = divergence[:4]
    if kind == "error-type":
        return f"{actual.partition(':')[0]} for {expected.partition(':')[0]}"
    if kind == "raises":
        return f"raises {_gist(actual)}" if actual else f"accepts {_gist(expected)}"
    if kind == "aliasing":
        return "copies" if expected else "shares"
    return (aspect in ASPECTS and ASPECTS[aspect].symptom) or aspect


def _gist(message: str) -> str:
    """An error's first words, without the sizes and dtypes that vary from case to case."""
    line = _ASSERTION.sub(r"asserted in \1", message.partition("\n")[0])
    words = _PARTICULARS.sub(" ", line).replace(",", " ").split()
    return " ".join(words[:GIST_WORDS])
