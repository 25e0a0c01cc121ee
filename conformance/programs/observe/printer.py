"""Print steps as one target takes them. Compiled functions and repro scripts both use this."""

from collections.abc import Callable
from typing import Any

from stridecheck.conformance.programs.observe.driver import Driver
from stridecheck.conformance.programs.observe.spelling import creates
from stridecheck.reference_impl.program import Const, Step
from stridecheck.reference_impl.program.printer import Printer
from stridecheck.reference_impl.registry import Form

Refer = Callable[[Any, str], str]  # an expression for an object, given a name that would suit it


class TargetPrinter(Printer):
    def __init__(self, driver: Driver, refer: Refer) -> None:
        super().__init__()
        self._driver = driver
        self._refer = refer

    def expression(self, step: Step) -> str:
        driver = self._driver
        spelled = driver.spell(step)
        if step.op in driver.replaced or spelled.form is Form.FUNCTION:
            arguments = super().expression(spelled._replace(op="", form=Form.FUNCTION))
            if step.op in driver.replaced:
                function = self._refer(driver.replaced[step.op], step.op.replace(".", "_"))
            else:
                function = f"{self.library()}.{spelled.op}"
            text = function + arguments.removeprefix("torch.")
        else:
            text = super().expression(spelled)
        if driver.target.adopt and creates(step):
            return f"{self._refer(driver.target.adopt, 'adopt')}({text})"
        return text

    def value(self, value: Any) -> str:
        if not isinstance(value, Const):
            return super().value(value)
        if value.name in self._driver.target.constants:
            return self._refer(self._driver.constants[value.name], f"{value.name}_dtype")
        return f"{self.library()}.{value.name}"

    def library(self) -> str:
        return self._refer(self._driver.target.library, "library")
