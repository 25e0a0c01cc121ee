"""A user's file of calls, by its name."""

from operator import attrgetter
from typing import TYPE_CHECKING

from stridecheck.conformance.calls.spec import CallSpec
from stridecheck.conformance.harness.heartbeat import Heartbeat
from stridecheck.conformance.harness.search import Search
from stridecheck.strategies.calls.trial import CallKey, Trial

if TYPE_CHECKING:  # it needs torch, which the runner's process never imports
    from stridecheck.conformance.calls.files.subject import FileSubject


class FileSpec(CallSpec):
    def subject(self, heartbeat: Heartbeat) -> "FileSubject":
        from stridecheck.conformance.calls.files.subject import FileSubject

        return FileSubject(self.name, self.settings.imports, heartbeat)

    def modules(self) -> list[str]:
        return [f"{__package__}.subject"]

    def calls(self, search: Search[Trial]) -> list[CallKey]:
        with search.pool.worker() as worker:
            every: list[CallKey] = worker.call(None, attrgetter("calls"))
        functions = self.chosen(dict.fromkeys(call.op for call in every))
        order = {function: at for at, function in enumerate(functions)}
        return sorted((call for call in every if call.op in order), key=lambda call: order[call.op])
