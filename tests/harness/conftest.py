from types import SimpleNamespace

import pytest

from stridecheck.conformance.harness.session import Session
from stridecheck.conformance.harness.settings.schema import Settings
from stridecheck.conformance.harness.triage.baseline import load_baseline
from stridecheck.conformance.harness.workers import pool
from stridecheck.reports.verdict import exit_status
from tests.harness import toy


@pytest.fixture
def search(folder, monkeypatch):
    """Search an adder that has this fault."""
    monkeypatch.setattr(pool, "Worker", toy.Worker)

    def run(fault=lambda *_: 0, batch=1, below=(), update=False, **settings):
        settings = Settings(**{"seed": 0, "jobs": 1} | settings)
        baseline = load_baseline(settings.baseline, update)
        session = Session([toy.ToySpec("toy", settings, fault, batch, below)], baseline)
        report = session.run()
        if update:
            baseline.update(report, session.additions)
        [run] = report.targets
        found = sorted((f.cause.kind, f.status, f.source) for f in run.findings)
        return SimpleNamespace(status=exit_status(report), report=report, run=run, found=found)

    return run
