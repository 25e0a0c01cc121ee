"""Programs: the data, its stored forms, and running one on the reference."""

from stridecheck.reference_impl.program.data import Const, Program, Ref, Step

__all__ = ["Const", "Program", "Ref", "Step"]
