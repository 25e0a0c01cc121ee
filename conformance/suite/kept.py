"""A test's failing cases, kept in Hypothesis's example database until they pass."""

import json

import hypothesis

from stridecheck.conformance.programs.oracles.choice import EAGER
from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.program import Program
from stridecheck.reference_impl.program.stored import from_json, ran_before
from stridecheck.reference_impl.program.trace import run_steps
from stridecheck.reference_impl.registry import OPS
from stridecheck.reports.record import Finding
from stridecheck.strategies.arguments import GENERATORS
from stridecheck.strategies.vocabulary import Vocabulary


class Kept:
    def __init__(self, test: str) -> None:
        self._database = hypothesis.settings().database
        self._key = f"stridecheck {test}".encode()
        self._tried: list[bytes] = []

    def programs(self, vocabulary: Vocabulary) -> list[Program]:
        """Those that this run's options allow. The others stay kept."""
        found: list[Program] = []
        for entry in sorted(self._database.fetch(self._key)) if self._database else ():
            try:
                data = json.loads(entry)
                program = from_json(data, beyond=EAGER)
                earlier = ran_before(data, "case", EAGER)
            except (BadInput, ValueError):
                self._tried.append(entry)  # so that it goes
                continue
            if _is_within(program, vocabulary):
                self._tried.append(entry)
                found += [*earlier, program]
        return found

    def replace(self, failing: list[Finding]) -> None:
        """These take the place of the cases that were tried."""
        entries = {json.dumps(finding.program).encode() for finding in failing}
        if self._database:
            for entry in entries:
                self._database.save(self._key, entry)
            for entry in set(self._tried) - entries:
                self._database.delete(self._key, entry)


def _is_within(program: Program, vocabulary: Vocabulary) -> bool:
    """Reduction may have put a plainer op in the place of one that is searched."""
    offered = all(
        step.op in vocabulary.offered
        for step in program.setup + program.body
        if step.op in GENERATORS
    )
    made = run_steps(step for step in program.setup if step.op in OPS).values()
    return offered and all(x.dtype in vocabulary.dtypes for x in made)
