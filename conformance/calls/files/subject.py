"""The driver for a user's file of calls."""

import sys
from collections.abc import Collection, Sequence
from dataclasses import replace
from types import ModuleType

from stridecheck.conformance.calls.files.catalog import Catalog, seed_everything
from stridecheck.conformance.calls.judging.twins import FailsAsGiven
from stridecheck.conformance.calls.running.call import Call
from stridecheck.conformance.calls.subject import CallDriver
from stridecheck.conformance.harness.heartbeat import Heartbeat
from stridecheck.conformance.privacy import hide
from stridecheck.conformance.targets.faults import users_traceback
from stridecheck.conformance.targets.loading import Loaded, load_module
from stridecheck.strategies.calls.choice import CallChoice, Listing
from stridecheck.strategies.calls.plan import Survey
from stridecheck.strategies.calls.trial import CallKey

_DESCRIPTION = "The calls that it yields, each against the same call on packed copies"


class FileDriver(CallDriver):
    def __init__(
        self, eager: Loaded, name: str, imports: Sequence[str], heartbeat: Heartbeat
    ) -> None:
        target = replace(eager.target, description=_DESCRIPTION)
        super().__init__(eager._replace(target=target), heartbeat)
        seed_everything()
        self.loaded, self.imports = load_module(name, imports, target), imports
        self._catalog = Catalog(name, self.loaded.home)
        self.calls = list(self._catalog.positions)

    def functions(self) -> Collection[str]:
        return dict.fromkeys(call.op for call in self.calls)

    def listing(self, function: str, choice: CallChoice) -> Listing:
        return Listing([call for call in self.calls if call.op == function])

    def fetch(self, key: CallKey) -> Call | None:
        return self._catalog.fetch(key) if key in self._catalog.positions else None

    def failed(self, key: CallKey, failure: FailsAsGiven) -> Survey:
        return Survey(None, (), f"{failure}:\n{hide(users_traceback(failure.error))}", True)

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
