"""Hold a tensor library to the reference. docs/targets.md describes this interface."""

from typing import TYPE_CHECKING, Any

from conformance.names import claim_packages, users_attribute

claim_packages()

from conformance.target import Target, Unavailable, backend_target, subclass_target  # noqa: E402

if TYPE_CHECKING:
    from conformance.asserting import assert_conforms

__all__ = ["Target", "Unavailable", "assert_conforms", "backend_target", "subclass_target"]


def __getattr__(name: str) -> Any:
    if name != "assert_conforms":
        return users_attribute(name)
    from conformance.asserting import assert_conforms  # late, so that `explain` starts quickly

    return assert_conforms
