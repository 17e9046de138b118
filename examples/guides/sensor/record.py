"""Writes synthetic accelerometer logs, in place of a board's: logs/CLASS, tests/CLASS and stream.csv."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

RATE = 50
# The range of each motion's frequency in hertz, and of its strength in g.
MOTIONS = {
    "idle": ((0.2, 1), (0, 0.03)),
    "shaking": ((5, 8), (0.6, 1.2)),
    "walking": ((1.5, 2.5), (0.3, 0.6)),
}
random = np.random.default_rng(0)


def move(motion: str, seconds: int) -> NDArray[np.float64]:
    hertz, strength = (random.uniform(*limits) for limits in MOTIONS[motion])
    time = np.arange(seconds * RATE)[:, None] / RATE
    swing = strength * random.uniform(0.6, 1, 3) * np.sin(2 * np.pi * (hertz * time + random.random(3)))
    return random.normal([0, 0, 1], 0.05) + swing + random.normal(0, 0.02, swing.shape)


def save(path: Path, rows: NDArray[np.float64]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    table = np.column_stack([np.arange(len(rows)) / RATE, rows])
    np.savetxt(path, table, "%.3f", ",", header="time,ax,ay,az", comments="")


for folder, count in [("logs", 100), ("tests", 20)]:
    for motion in MOTIONS:
        for index in range(count):
            save(Path(folder, motion, f"{index}.csv"), move(motion, 2))
save(
    Path("stream.csv"), np.concatenate([move(motion, 1) for motion in ["idle", "walking", "shaking", "idle"]])
)
