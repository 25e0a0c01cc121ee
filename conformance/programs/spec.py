"""A target by its name, and the process in which eager PyTorch answers for it."""

import os
import socket
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

from stridecheck.conformance.harness.findings import Finding
from stridecheck.conformance.harness.heartbeat import Heartbeat
from stridecheck.conformance.harness.interface import Layer, Likeness, Profile, Spec
from stridecheck.conformance.harness.search import Search
from stridecheck.conformance.harness.settings.schema import Settings
from stridecheck.conformance.harness.workers.fork_server import FORKS, fork_server
from stridecheck.conformance.harness.workers.main_loop import isolate
from stridecheck.conformance.programs.modes.programs import checker_of
from stridecheck.conformance.programs.oracles import channel
from stridecheck.conformance.programs.oracles.choice import EAGER
from stridecheck.conformance.programs.search.seeded import seeded_search
from stridecheck.conformance.programs.subject import TargetSubject
from stridecheck.conformance.targets.loading import EAGER_TARGET, bundled_modules, expand, load
from stridecheck.reference_impl.program import Program
from stridecheck.reference_impl.program.parser import parse
from stridecheck.strategies.calls.trial import Trial
from stridecheck.strategies.selection import asked_for, choose_vocabulary
from stridecheck.strategies.vocabulary import Vocabulary

_lock = threading.Lock()


@dataclass(frozen=True)
class TargetSpec(Spec[Program]):
    whole: bool = False  # it gets each program as one function, as a compiler would
    oracle: str | None = None  # the address of eager's process

    @property
    def is_eager(self) -> bool:
        return self.name == EAGER_TARGET

    @property
    def asked(self) -> Vocabulary:
        return choose_vocabulary(self.settings.ops, self.settings.skip_ops, self.settings.dtypes)

    def load(self, heartbeat: Heartbeat) -> TargetSubject:
        channel.reach_at(lambda: self.oracle)
        loaded = load(self.name, self.settings.imports)
        if self.whole:
            loaded = loaded._replace(target=replace(loaded.target, compile=lambda f: f))
        subject = TargetSubject(loaded, heartbeat, self.asked)
        subject.asked_ops = asked_for(self.settings.ops or (), self.asked)
        return subject

    def explore(self, search: Search[Program]) -> None:
        seeded_search(search)

    def owns(self, lines: Sequence[str]) -> bool:
        return not Trial.is_written_in(lines)

    def parse(self, lines: Sequence[str], origin: str) -> Program:
        return parse("\n".join(lines), origin, beyond=EAGER)

    def layers(self, profile: Profile[Program]) -> list[Layer[Program]]:
        """None has the user's imports, which may have patched torch.

        If eager disagrees with what was expected too, the reference is at fault. Where there is no
        rule, eager is: it differs from its own result on packed copies.
        """
        below = [Layer(name, TargetSpec(name)) for name in profile.built_on]
        eager = Layer(EAGER_TARGET, TargetSpec(EAGER_TARGET), least=Likeness.FAILS)
        as_run = TargetSpec(EAGER_TARGET, whole=checker_of(profile).whole)
        on_eager = [
            Layer(EAGER_TARGET, as_run, "inherited", concerns=_fails_beyond_the_rules, attempts=3),
            eager._replace(status="reference", concerns=_is_exact),
            eager._replace(status="eager too", concerns=lambda finding: not _is_exact(finding)),
        ]
        return below + on_eager * (not self.is_eager)

    def modules(self) -> list[str]:
        return [__name__, *bundled_modules(self.name)]

    def for_a_worker(self) -> "TargetSpec":
        set_eager_apart([self])
        return replace(self, oracle=_eagers_address())


def targets_in(settings: Settings) -> list[TargetSpec]:
    choose_vocabulary(settings.ops, settings.skip_ops, settings.dtypes)  # to refuse a wrong name
    return [TargetSpec(name, settings) for name in expand(settings.target or [EAGER_TARGET])]


def set_eager_apart(specs: Sequence[TargetSpec]) -> None:
    """From now on, eager answers from a process of its own, which starts when it is needed."""
    fork_server(specs)
    channel.reach_at(_eagers_address)


def _is_exact(finding: Finding[Program]) -> bool:
    return finding.described.oracle == "reference"


def _fails_beyond_the_rules(finding: Finding[Program]) -> bool:
    return finding.fails and not finding.example.is_modelled


def _eagers_address() -> str | None:
    with _lock:
        return _started_eager() if os.name == "posix" else None


@cache
def _started_eager() -> str:
    (context, scratch), (listener, address) = fork_server(), channel.listen()
    with listener:
        context.Process(target=_serve_eager, args=(listener, scratch, FORKS), daemon=True).start()
    return address


def _serve_eager(listener: socket.socket, scratch: str, forks: bool) -> None:
    isolate(scratch)
    channel.serve(listener, forks)
