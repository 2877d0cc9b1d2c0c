"""Prints, as JSON, the floating-point operations in a step of each workload and how many a second this machine can do.

Only products and convolutions count, with the gradients that the program asks for and without padding.
"""

import json
import math
import time

import numpy as np
import paddle.fluid as fluid
import predict_fluid
import torch
import train_fluid
import workload
from report import ROWS

SIDE, SECONDS = 2048, 1


def multiplications(op, rows: float) -> float:
    """Of one run forwards. `rows` stands for the size that the program leaves open."""

    def shape(names):
        return [rows if size == -1 else size for size in op.block.var(names[0]).shape]

    if op.type == "mul":
        return math.prod(shape(op.output("Out"))) * shape(op.input("Y"))[0]
    if op.type == "matmul":
        return math.prod(shape(op.output("Out"))) * shape(op.input("X"))[-2 if op.attr("transpose_X") else -1]
    if op.type == "conv2d":
        return math.prod(shape(op.output("Output"))) * math.prod(shape(op.input("Filter"))[1:])
    return rows * math.prod(shape(op.input("Weight"))) if op.type == "lstm" else 0


def flops(name: str) -> float:
    rows, shape = workload.WORKLOADS[name]
    if name == "lstm":
        rows *= (workload.SHORTEST + workload.LONGEST) / 2
    program = fluid.Program()
    with fluid.program_guard(program, fluid.Program()):
        if name == "resnet18":
            predict_fluid.resnet18(fluid.layers.data("image", shape))
        else:
            train_fluid.build(name)
    block, total = program.global_block(), 0
    for op in block.ops:
        factors = [op.input(slot)[0] for slot in ("X", "Y", "Input", "Filter", "Weight") if op.input(slot)]
        total += 2 * multiplications(op, rows) * (1 + sum(block.has_var(f"{factor}@GRAD") for factor in factors))
    return total


def peak() -> float:
    """The best of three libraries, since each leaves some processors half idle."""
    square = torch.rand(SIDE, SIDE)
    products = [lambda: square @ square, lambda: np.dot(square.numpy(), square.numpy())]
    if torch.backends.mkldnn.is_available():
        blocked = square.to_mkldnn()
        products.insert(0, lambda: torch.nn.functional.linear(blocked, blocked))
    times = []
    for product in products:
        deadline = time.perf_counter() + SECONDS
        while time.perf_counter() < deadline:
            start = time.perf_counter()
            product()
            times.append(time.perf_counter() - start)
    return 2 * SIDE**3 / min(times)


if __name__ == "__main__":
    print(json.dumps({"peak": peak(), "flops": {row.workload: flops(row.workload) for row in ROWS.values()}}))
