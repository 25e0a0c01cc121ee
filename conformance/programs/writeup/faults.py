"""What is wrong, in a few words, for a finding's title."""

from stridecheck.conformance.harness.findings import Divergence
from stridecheck.reports.wording import clip

_OF_A_TENSOR = {
    "contiguous": "wrong contiguity of {}",
    "bits": "wrong conjugate or negative bit on {}",
    "memory": "wrong values in the storage of {}",
    "results": "wrong answer in {}",
}
_OF_A_CALL = {
    "result": "wrong {}",
    "write": "wrong values left in {}",
    "gradient": "wrong gradient of {}",
    "outside": "writes outside {}",
    "fake": "its fake has the wrong {}",
    "probe": "{}",
}


def fault_of_program(divergence: Divergence, names: tuple[str, ...]) -> str:
    """`names` are the divergence's, with the one at fault first."""
    kind, aspect, expected = divergence[:3]
    if aspect in ("error", "process"):
        return _outcome(divergence)
    if kind == "aliasing":
        how = (
            "should share storage with {1}, and does not"
            if expected
            else "wrongly shares storage with {1}"
        )
        return f"{{0}} {how}".format(*names)
    if not names:
        return "wrong number of results"
    return _OF_A_TENSOR.get(aspect, f"wrong {aspect} of {{}}").format(*names)


def fault_of_call(divergence: Divergence) -> str:
    kind, aspect, _, _, names = divergence[:5]
    if aspect != "probe" and kind in ("crash", "hang", "raises", "error-type"):
        return {"fake": "its fake ", "gradient": "its backward pass "}.get(aspect, "") + _outcome(
            divergence
        )
    return _OF_A_CALL.get(aspect, "wrong {}").format(*names or ["result"])


def _outcome(divergence: Divergence) -> str:
    kind, _, expected, actual = divergence[:4]
    if kind == "hang":
        return "hangs"
    if kind == "crash":
        return actual or "the process dies"
    if kind == "error-type":
        return f"raises {actual.partition(':')[0]} in place of {expected.partition(':')[0]}"
    return f"raises {_gist(actual)}" if actual else f"does not raise {_gist(expected)}"


def _gist(error: str) -> str:
    return clip(error.partition("\n")[0].partition(". ")[0].rstrip(".: "), 120)
