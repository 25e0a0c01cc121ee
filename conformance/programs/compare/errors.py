"""Compare the outcomes of a step that either side refuses."""

from collections.abc import Sequence

from stridecheck.conformance.harness.findings import Divergence
from stridecheck.conformance.privacy import hide
from stridecheck.conformance.programs.observe.driver import Driver, torch_class


def compare_errors(
    driver: Driver, expected: Exception | None, raised: Sequence[BaseException]
) -> Divergence | None:
    """`raised` is the target's error and any that it wraps, outermost first."""
    if expected is None and not raised:
        return None
    if expected is not None and torch_class(expected) in map(driver.error_class, raised):
        return None
    wanted = expected and described(expected)
    got = f"{driver.error_class(raised[-1])}: {hide(str(raised[-1]))}" if raised else None
    return Divergence("error-type" if wanted and got else "raises", "error", wanted, got)


def described(error: BaseException) -> str:
    return f"{torch_class(error)}: {error}"


def chain_of(error: BaseException) -> list[BaseException]:
    """The error and those that it wraps, outermost first."""
    chain: list[BaseException] = []
    link: BaseException | None = error
    while link and link not in chain:
        chain.append(link)
        link = getattr(link, "inner_exception", None) or link.__cause__ or link.__context__
    return chain
