"""Writes saved/: drawn photos, and a tiny random network with the ports of the guide's.

The guide is tested with these where there is no PyTorch. Needs `pip install torch onnxscript pillow`.
"""

from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import nn

SAVED = Path(__file__).parent / "saved"
(SAVED / "photos").mkdir(parents=True, exist_ok=True)

random = np.random.default_rng(0)
for name in ["cat.png", "coffee.png", "motorcycle.png", "rocket.png"]:
    patches = Image.fromarray(random.integers(0, 256, (2, 3, 3), np.uint8))
    patches.resize((48, 32), Image.Resampling.NEAREST).save(SAVED / "photos" / name)
(SAVED / "labels.txt").write_text("".join(f"class {index}\n" for index in range(10)))

torch.manual_seed(0)
layers = [nn.Conv2d(3, 8, 3, 4), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 10)]
nn.init.normal_(layers[0].weight, std=0.01)
exported = torch.onnx.export(
    nn.Sequential(*layers, nn.Softmax(1)).eval(),
    (torch.zeros(1, 3, 224, 224),),
    input_names=["image"],
    output_names=["scores"],
)
# The exporter notes where each node's source file is.
for node in exported.model.graph:
    node.metadata_props.clear()
exported.save(SAVED / "resnet.onnx")
