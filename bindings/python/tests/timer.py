"""For each model, prints the fewest nanoseconds to set the input, invoke, and copy the output."""

import math
import sys
from time import perf_counter_ns

import numpy as np
from flatling import Interpreter

CALLS = 20


def fastest_call(path: str) -> float:
    interpreter = Interpreter(path)
    interpreter.allocate_tensors()
    (first,), (last,) = interpreter.get_input_details(), interpreter.get_output_details()
    sample, end, least = np.zeros(first["shape"], first["dtype"]), perf_counter_ns() + 10**9, math.inf
    while (start := perf_counter_ns()) < end:
        for _ in range(CALLS):
            interpreter.set_tensor(first["index"], sample)
            interpreter.invoke()
            interpreter.get_tensor(last["index"])
        least = min(least, (perf_counter_ns() - start) / CALLS)
    return least


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        print(fastest_call(argument))
