"""What a worker holds when it checks a user's calls."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from types import ModuleType

from conformance.compare.divergence import Divergence
from conformance.compare.tally import Tally
from conformance.loading.adapter_faults import users_traceback
from conformance.loading.by_name import Loaded, load_module
from conformance.observe.driver import Driver, Unusable
from conformance.observe.heartbeat import Heartbeat
from conformance.twin.catalog import Catalog, seed_everything
from conformance.twin.comparison import check_trial
from conformance.twin.survey import notes_on, outline_of, why_unchecked
from conformance.twin.twins import FailsAsGiven, Twins
from reference_impl.errors import BadInput
from strategies.calls.plan import Survey
from strategies.calls.trial import CallKey, Trial

_TIMEOUT = 60.0  # seconds for one run, which may compile a kernel
_DESCRIPTION = "The calls that it yields, each against the same call on packed copies"


class CallDriver(Driver):
    def __init__(
        self, eager: Loaded, name: str, imports: Sequence[str], heartbeat: Heartbeat
    ) -> None:
        timeout = eager.target.timeout or _TIMEOUT
        target = replace(eager.target, description=_DESCRIPTION, timeout=timeout)
        super().__init__(eager._replace(target=target), heartbeat)
        seed_everything()
        self.loaded, self.imports = load_module(name, imports, target), imports
        self.catalog = Catalog(name, self.loaded.home)
        self.calls = tuple(self.catalog.positions)
        self._latest: dict[CallKey, Twins] = {}

    def environment(self) -> dict[str, str]:
        """With the versions of the packages that the file takes its names from."""
        homes = [
            value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
            for value in vars(self.loaded.home).values()
        ]
        packages = {str(home).partition(".")[0] for home in homes} - sys.stdlib_module_names
        held = {name: vars(sys.modules[name]) for name in sorted(packages & sys.modules.keys())}
        versions = {n: str(held[n]["__version__"]) for n in held if "__version__" in held[n]}
        return super().environment() | versions

    def survey(self, key: CallKey, seed: int, examples: int | None) -> Survey:
        try:
            twins = self._twins(key)
        except FailsAsGiven as failure:
            return Survey(None, (), f"{failure}:\n{users_traceback(failure.error)}", True)
        except BadInput as error:
            return Survey(None, (), str(error), True)
        finally:
            self.heartbeat.rest()
        outline = outline_of(twins, key, seed, examples)
        notes = tuple(f"{key.op}: {note}" for note in notes_on(twins, outline))
        why = why_unchecked(twins, outline)
        return Survey(None if why else outline, notes, why or "")

    def check(self, trial: Trial, tally: Tally) -> Divergence | None:
        """A stored trial may be of a call that has since gone, or that now fails as it is given."""
        try:
            if trial.call in self.catalog.positions:
                return check_trial(self._twins(trial.call), trial, tally)
        except FailsAsGiven as failure:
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

    def _twins(self, key: CallKey) -> Twins:
        if key not in self._latest:
            self._latest.clear()
            self._latest[key] = Twins(self.catalog.fetch(key), lambda: self.heartbeat.beat(0, 0))
        return self._latest[key]
