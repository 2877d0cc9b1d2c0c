"""Writes files with the real 2.4's `paddle.save`: `python -m recorded.saved_objects`, from the `tests` folder.

Given a folder of files by the same names, it checks instead that the real release loads them.
"""

import sys

import numpy as np

from recorded.harness import HERE, ints, rand

OBJECTS = {
    "state": lambda p: {"w": p.to_tensor(rand(2, 3)), "LR_Scheduler": {"last_epoch": 3, "last_lr": 0.5}},
    "tensor": lambda p: p.to_tensor(ints(1, 2)),
    "binary": lambda p: p.to_tensor(rand(2)),
    "nest": lambda p: {
        "model": {"w": p.to_tensor(rand(2))},
        "epoch": 3,
        "rest": [np.ones(2), ("a", None, np.float32(2))],
    },
}


def described(value):
    if isinstance(value, dict):
        return {key: described(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return type(value)(map(described, value))
    if isinstance(value, np.ndarray):
        return "array", value.dtype.name, value.tolist()
    return ("tensor", described(value.numpy())) if hasattr(value, "numpy") else value


if __name__ == "__main__":
    import paddle

    paddle.disable_static()
    for name, make in OBJECTS.items():
        if sys.argv[1:]:
            assert described(paddle.load(f"{sys.argv[1]}/{name}")) == described(make(paddle)), name
        else:
            paddle.save(make(paddle), str(HERE / "expected/saved_objects" / name), use_binary_format=name == "binary")
