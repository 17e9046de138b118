"""The list of things to test: each operator with each of its types, and the runtime that is its oracle."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from .model import Model

Generator = Callable[[Model, str, str], object]
G = TypeVar("G", bound=Generator)


@dataclass(frozen=True)
class Variant:
    operator: str
    types: str
    oracle: str
    generate: Generator

    @property
    def name(self) -> str:
        return f"{self.operator}.{self.types}"

    @property
    def family(self) -> str:
        return self.generate.__module__.rpartition(".")[2]

    def model(self, number: int) -> Model:
        """The same model for the same number, whatever else is generated."""
        model = Model(f"{self.name}.{number}", large=number % 6 == 5)
        self.generate(model, self.operator, self.types)
        return model


VARIANTS: dict[str, Variant] = {}


def covers(operators: str, tflm: str = "", litert: str = "") -> Callable[[G], G]:
    """Registers a generator for some operators, with the types that each oracle decides. Lists use spaces."""

    def register(generate: G) -> G:
        for operator in operators.split():
            for oracle, type_list in (("tflm", tflm), ("litert", litert)):
                for types in type_list.split():
                    variant = Variant(operator, types, oracle, generate)
                    assert VARIANTS.setdefault(variant.name, variant) is variant, variant.name
        return generate

    return register
