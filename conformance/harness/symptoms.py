"""What a divergence looks like, without what varies from one example to the next."""

import re
from typing import Any

from stridecheck.conformance.harness.findings import Divergence
from stridecheck.reference_impl.dtypes import DTYPES
from stridecheck.reports.wording import clip

_PARTICULARS = re.compile(
    rf"\[[^]]*\]+|\([^)]*\)+|'[^']*'|\"[^\"]*\"|\S*\d\S*|\b(?:torch\.)?(?:{'|'.join(DTYPES)})\b"
    r"|\b(?:Long|Int|Short|Char|Byte|Half|Float|Double|Bool|Complex\w+)\b"
)
_ASSERTION = re.compile(r"INTERNAL ASSERT FAILED at \S*?(\w+)\.\w+\"?:\d+, please [^.]*\.")
GIST_WORDS = 7


def alike(one: Divergence, other: Divergence) -> bool:
    return one.kind == other.kind and symptom_of(one) == symptom_of(other)


def symptom_of(divergence: Divergence) -> str:
    kind, aspect, expected, actual = divergence[:4]
    if kind == "error-type":
        return f"{actual.partition(':')[0]} for {expected.partition(':')[0]}"
    if kind == "raises":
        return f"raises {_gist(actual)}" if actual else f"accepts {_gist(expected)}"
    if kind == "aliasing":
        return "copies" if expected else "shares"
    return "values" if aspect == "memory" else aspect


def _gist(message: str) -> str:
    """An error's first words, without the sizes and dtypes that vary from case to case."""
    line = _ASSERTION.sub(r"asserted in \1", message.partition("\n")[0])
    words = _PARTICULARS.sub(" ", line).replace(",", " ").split()
    return " ".join(words[:GIST_WORDS])


def looks_stray(divergence: Divergence) -> bool:
    """Whether a wrong value is of a size that suggests memory which nothing has written."""
    return any(value and not 2**-31 < abs(value) < 2**31 for value in wrong_numbers(divergence))


def wrong_numbers(divergence: Divergence) -> set[Any]:
    _, _, expected, actual = divergence[:4]
    pairs = zip(expected, actual) if isinstance(actual, list) else ()
    return {got for wanted, got in pairs if wanted is not None and wanted != got}


def outcome_of(divergence: Divergence) -> str:
    """An error or a death, in a few words, for a title."""
    kind, _, expected, actual = divergence[:4]
    if kind == "hang":
        return "hangs"
    if kind == "crash":
        return actual or "the process dies"
    if kind == "error-type":
        return f"raises {actual.partition(':')[0]} in place of {expected.partition(':')[0]}"
    return (
        f"raises {_first_sentence(actual)}"
        if actual
        else f"does not raise {_first_sentence(expected)}"
    )


def _first_sentence(error: str) -> str:
    return clip(error.partition("\n")[0].partition(". ")[0].rstrip(".: "), 120)
