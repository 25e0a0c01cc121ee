"""The fork server imports this first. It takes a fifth off the time to import a compiler."""

from stridecheck.conformance.harness.workers.main_loop import collect_garbage_seldom

collect_garbage_seldom()
