"""A target in the benchmark's own process, set up as a worker would set it up."""

import warnings

import torch

from conformance.checking import Subject
from conformance.loading import load
from conformance.running.serving import follow_torch


def subject(name: str) -> Subject:
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    ready = Subject(load(name))
    follow_torch(ready.environment())
    return ready
