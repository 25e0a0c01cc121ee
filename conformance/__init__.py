"""The engine. docs/architecture.md is its map, and new code imports `stridecheck` instead."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from conformance.interface.shortcuts import backend_target, subclass_target
from conformance.interface.target import Target, Unavailable
from conformance.loading.name_clashes import claim_packages, users_attribute

if TYPE_CHECKING:
    from conformance.running.in_process import assert_conforms

__all__ = ["Target", "Unavailable", "assert_conforms", "backend_target", "subclass_target"]

claim_packages()


def __getattr__(name: str) -> Any:
    if name != "assert_conforms":
        return users_attribute(name)
    return import_module(
        "conformance.running.in_process"
    ).assert_conforms  # it is most of the engine
