"""A target in the benchmark's own process, set up as a worker would set it up."""

import logging
import warnings

import torch

from stridecheck.conformance.harness.workers.main_loop import follow_torch
from stridecheck.conformance.programs.subject import TargetSubject
from stridecheck.conformance.targets.loading import load


def driver(name: str) -> TargetSubject:
    warnings.simplefilter("ignore")
    logging.disable(logging.ERROR)  # torch logs each step that it refuses while tracing
    torch.set_num_threads(1)
    ready = TargetSubject(load(name))
    follow_torch(ready.empty_run().environment)
    return ready
