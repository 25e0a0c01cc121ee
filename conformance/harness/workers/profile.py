"""What the runner knows of a target, whose library it never imports."""

from typing import NamedTuple

from stridecheck.conformance.harness.interface import AnyMode
from stridecheck.conformance.programs.modes.choice import mode_of
from stridecheck.conformance.programs.observe.capabilities import layers_below
from stridecheck.conformance.programs.observe.driver import Driver
from stridecheck.reference_impl.registry import OPS
from stridecheck.reports.record import TargetRun
from stridecheck.strategies.arguments import UNMODELLED
from stridecheck.strategies.vocabulary import Vocabulary


class Profile(NamedTuple):
    name: str
    description: str
    demo: bool
    environment: dict[str, str]
    unobserved: tuple[str, ...]
    vocabulary: Vocabulary
    mode: AnyMode
    batch: int
    timeout: float
    held_to: frozenset[str]
    has_stand_in: bool
    of_calls: bool
    built_on: tuple[str, ...]

    def empty_run(self) -> TargetRun:
        mixes = not self.of_calls and self.name != "eager"
        return TargetRun(
            self.name,
            self.description,
            self.demo,
            dict(self.environment),
            unobserved=tuple(sorted(self.unobserved)),
            missing_ops=tuple(sorted({*OPS, *UNMODELLED * mixes} - self.vocabulary.offered)),
            calls=0 if self.of_calls else None,
        )


def profile_of(driver: Driver) -> Profile:
    target = driver.target
    return Profile(
        driver.loaded.name,
        target.description,
        target.demo,
        driver.environment(),
        tuple(name for name, observer in driver.observers.items() if observer is None),
        driver.vocabulary,
        mode_of(driver),
        target.batch,
        driver.timeout,
        driver.held_to,
        has_stand_in=bool(target.compile and driver.stand_in and driver.stand_in.target.compile),
        of_calls=driver.of_calls,
        built_on=layers_below(target),
    )
