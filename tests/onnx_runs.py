"""Runs an exported model in ONNX Runtime."""

import numpy as np
import onnxruntime

from oarlock.paddle import fluid


def run(model, feed):
    """The outputs by name. A LoDTensor in the feed becomes its rows and their lengths."""
    inputs = {}
    for name, value in feed.items():
        levels = value.recursive_sequence_lengths() if isinstance(value, fluid.LoDTensor) else []
        inputs[name] = np.array(value)
        for at, lengths in enumerate(levels):
            inputs[f"{name}.lengths" + f".{at}" * (len(levels) > 1)] = np.array(lengths, "int64")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(model, options)
    return dict(zip((each.name for each in session.get_outputs()), session.run(None, inputs)))


def lod_of(outputs, name):
    return [[0, *np.cumsum(outputs[key]).tolist()] for key in outputs if key.startswith(f"{name}.lengths")]
