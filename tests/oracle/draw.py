"""Seeded random choices, biased towards the values at which kernels go wrong."""

import math
import random
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")
Array = np.ndarray[Any, Any]
Shape = tuple[int, ...]

QUANTIZED = ("int8", "uint8", "int16")


@dataclass(frozen=True)
class Quant:
    """One scale, or one for each slice along `axis`."""

    scale: float | tuple[float, ...]
    zero: int = 0
    axis: int = 0

    @property
    def step(self) -> float:
        return float(np.mean(self.scale))


def limits(dtype: str) -> tuple[int, int]:
    """The values to draw from. Wide types stay small enough to be multiplied."""
    narrow = {"int4": (-8, 7), "int8": (-128, 127), "uint8": (0, 255), "int16": (-32768, 32767)}
    return (narrow | {"bool": (0, 1), "uint32": (0, 30000)}).get(dtype, (-30000, 30000))


class Draw:
    def __init__(self, seed: str, large: bool) -> None:
        self.random = random.Random(seed)
        self.numpy = np.random.default_rng(self.random.getrandbits(64))
        #: Whether tensors should be big enough for a step to run in several pieces.
        self.large = large
        #: How often float tensors hold only multiples of a half, which give ties, zeros and equal elements.
        self.tie_chance = 0.2

    def between(self, low: int, high: int) -> int:
        return self.random.randint(low, high)

    def pick(self, *choices: T) -> T:
        return self.random.choice(choices)

    def chance(self, probability: float = 0.5) -> bool:
        return self.random.random() < probability

    def log_uniform(self, low: float, high: float) -> float:
        return math.exp(self.random.uniform(math.log(low), math.log(high)))

    def shuffled(self, count: int) -> list[int]:
        return self.random.sample(range(count), count)

    def size(self, small: int, large: int) -> int:
        return self.between(large // 2, large) if self.large else self.between(1, small)

    def shape(self, least_rank: int = 1, most_rank: int = 4) -> Shape:
        rank = self.between(least_rank, most_rank)
        most = round((40000 if self.large else 200) ** (1 / max(rank, 1)))
        return tuple(self.size(min(most + 1, 40), most) for _ in range(rank))

    def image(self) -> Shape:
        channels = self.pick(1, 3, 4, 8, 16, self.between(1, 20), self.between(1, 40 if self.large else 9))
        return (self.pick(1, 1, 1, 2), self.size(9, 36), self.size(9, 28), channels)

    def broadcasting(self, shape: Shape) -> Shape:
        """A shape that broadcasts to `shape`."""
        holes = tuple(self.pick(size, size, 1) for size in shape)
        return self.pick(shape, shape, shape[-1:], holes, holes, holes[self.between(0, len(shape)) :])

    def signed(self, axis: int, rank: int) -> int:
        """The same axis, sometimes counted from the end."""
        return self.pick(axis, axis, axis - rank)

    def quant(self, dtype: str, reach: float) -> Quant | None:
        """A quantization for values within about `reach` of zero. Some saturate; some waste most steps."""
        if dtype not in QUANTIZED:
            return None
        low, high = limits(dtype)
        slack = self.log_uniform(1 / 16, 16) if self.chance(0.15) else self.log_uniform(0.6, 1.6)
        scale = 2 * reach * slack / (high - low)
        if self.chance(0.15):
            # Powers of two make exact ties for the rounding.
            scale = 2.0 ** round(math.log2(scale))
        zero = self.pick(low, high, low + 128, *(self.between(low, high) for _ in range(4)))
        return Quant(scale, 0 if dtype == "int16" else zero)

    def values(self, dtype: str, shape: Shape, reach: float = 1) -> Array:
        if dtype == "complex64":
            return np.asarray(self.values("float32", (*shape, 2), reach).view(dtype)[..., 0])
        if dtype.startswith("float"):
            floats = self.numpy.normal(0, reach / 2, shape)
            has_ties = reach > 2 and self.chance(self.tie_chance)
            return np.asarray(np.round(floats * 2) / 2 if has_ties else floats, dtype)
        low, high = limits(dtype)
        extremes = self.numpy.random(shape) < self.pick(0, 0.05, 0.05, 0.5)
        whole = np.where(extremes, self.numpy.choice([low, high], shape), self.integers(low, high, shape))
        return whole.astype("int8" if dtype == "int4" else dtype)

    def integers(self, low: int, high: int, shape: Shape) -> Array:
        return np.asarray(self.numpy.integers(low, high + 1, shape))
