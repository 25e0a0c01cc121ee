"""What the targets that trace a program have in common."""

import re

from conformance.interface.target import says_unsupported

_REFUSALS = re.compile(
    r"not (yet |currently |)(supported|implemented)|unsupported|(not|n't) (yet |currently |)support"
    r"|is banned|is not allowed|NYI|data-dependent",
    re.IGNORECASE,
)
_REFUSING_CLASSES = re.compile(r"Unsupported|DataDependent|DynamicOutputShape")


def declines(error: Exception) -> bool:
    """Whether PyTorch says in so many words that it does not handle this program."""
    return (
        says_unsupported(error)
        or bool(_REFUSING_CLASSES.search(type(error).__name__))
        or bool(_REFUSALS.search(str(error)[:600]))
    )
