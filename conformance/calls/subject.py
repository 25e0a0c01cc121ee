"""What a worker holds when it checks calls."""

from abc import ABC, abstractmethod
from collections.abc import Collection

from stridecheck.conformance.calls.judging.comparison import check_trial
from stridecheck.conformance.calls.judging.survey import notes_on, outline_of, why_unchecked
from stridecheck.conformance.calls.judging.twins import FailsAsGiven, Twins
from stridecheck.conformance.calls.running.call import Call
from stridecheck.conformance.calls.running.runs import Untriable
from stridecheck.conformance.harness.findings import Divergence
from stridecheck.conformance.harness.heartbeat import Heartbeat
from stridecheck.conformance.harness.tally import Tally
from stridecheck.conformance.programs.observe.driver import Driver, Unusable
from stridecheck.conformance.targets.loading import Loaded
from stridecheck.reference_impl.errors import BadInput
from stridecheck.strategies.calls.choice import CallChoice, Listing
from stridecheck.strategies.calls.plan import Survey
from stridecheck.strategies.calls.trial import CallKey, Trial

TIMEOUT = 60.0  # seconds for one run, which may compile a kernel


class CallDriver(Driver, ABC):
    of_calls = True

    def __init__(self, loaded: Loaded, heartbeat: Heartbeat) -> None:
        super().__init__(loaded, heartbeat)
        self.timeout = loaded.target.timeout or max(self.timeout, TIMEOUT)
        self._latest: dict[CallKey, Twins] = {}

    @abstractmethod
    def functions(self) -> Collection[str]: ...

    @abstractmethod
    def listing(self, function: str, choice: CallChoice) -> Listing: ...

    @abstractmethod
    def fetch(self, key: CallKey) -> Call | None:
        """None if there is no longer such a call."""

    @abstractmethod
    def failed(self, key: CallKey, failure: FailsAsGiven) -> Survey:
        """What it means that a call fails on its own arguments."""

    def survey(self, key: CallKey, seed: int, examples: int | None) -> Survey:
        try:
            twins = self._twins(key)
        except FailsAsGiven as failure:
            return self.failed(key, failure)
        except Untriable as reason:
            return Survey(None, (), str(reason))
        except BadInput as error:
            return Survey(None, (), str(error), True)
        finally:
            self.heartbeat.rest()
        if twins is None:
            return Survey(None, (), "it could not be made a second time")
        outline = outline_of(twins, key, seed, examples)
        notes = tuple(f"{key.op}: {note}" for note in notes_on(twins, outline))
        why = why_unchecked(twins, outline)
        return Survey(None if why else outline, notes, why or "")

    def check(self, trial: Trial, tally: Tally) -> Divergence | None:
        """A stored trial may be of a call that has since gone, or that now fails as it is given."""
        try:
            if twins := self._twins(trial.call):
                return check_trial(twins, trial, tally)
            tally.notes.add(f"{trial.call}: there is no longer such a call")
        except (FailsAsGiven, Untriable) as failure:
            tally.notes.add(str(failure))
        except RuntimeError:  # a kernel's fault on a device may surface in our own next op
            self.require_usable()
            raise
        tally.count("not_checked", trial.body)
        return None

    def require_usable(self) -> None:
        super().require_usable()
        tensors = [x for twins in self._latest.values() for x in twins.call.tensors.values()]
        try:
            for x in tensors:
                x.new_zeros(1).tolist()
        except RuntimeError as error:
            raise Unusable(f"could no longer make a tensor: {error}".partition("\n")[0]) from None

    def _twins(self, key: CallKey) -> Twins | None:
        if key not in self._latest:
            if self._latest:
                self._latest.popitem()[1].close()
            if call := self.fetch(key):
                self._latest[key] = Twins(call, lambda: self.heartbeat.beat(0, 0))
        return self._latest.get(key)
