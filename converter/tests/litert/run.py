"""Runs a model with one input and one output on LiteRT: run.py MODEL.tflite IN.npz OUT.npz.

Both files hold real numbers. OUT gets the results of the reference kernels, then of the default ones.
"""

import sys

import numpy as np
import numpy.typing as npt
from ai_edge_litert.interpreter import Interpreter, OpResolverType


def run(model: str, samples: npt.NDArray[np.float32], kernels: OpResolverType) -> npt.NDArray[np.float32]:
    interpreter = Interpreter(model, experimental_op_resolver_type=kernels)
    interpreter.allocate_tensors()
    [source], [result] = interpreter.get_input_details(), interpreter.get_output_details()
    scale, zero_point = source["quantization"]
    if scale:
        limits = np.iinfo(source["dtype"])
        samples = np.clip(np.round(samples / scale) + zero_point, limits.min, limits.max)
    results = []
    for sample in samples.astype(source["dtype"]):
        interpreter.set_tensor(source["index"], sample)
        interpreter.invoke()
        results.append(interpreter.get_tensor(result["index"]))
    scale, zero_point = result["quantization"]
    return np.asarray((np.array(results, np.float32) - zero_point) * (scale or 1), np.float32)


def main() -> None:
    model, inputs, outputs = sys.argv[1:]
    [samples] = np.load(inputs).values()
    np.savez(
        outputs,
        *(run(model, samples, kernels) for kernels in (OpResolverType.BUILTIN_REF, OpResolverType.AUTO)),
    )


if __name__ == "__main__":
    main()
