"""Has a real release quantize a small network with its own tools, and records the files and their outputs.

Run it from the `tests` folder, with the Python of 1.8.5 and then of 2.4.2:

    python -m recorded.quantized
"""

import tempfile
from pathlib import Path

import numpy as np

from recorded import harness
from recorded.harness import fluid

IMAGES = harness.rand(4, 2, 6, 6)
FORMS = {
    "1.8": {
        "moving_average": ("moving_average_abs_max", "channel_wise_abs_max"),
        "range": ("range_abs_max", "abs_max"),
    },
    "2.4": {"linear": None},
}


def file_of(name):
    return harness.HERE / "expected" / f"quantized_{name}.npz"


def network():
    x = fluid.layers.conv2d(fluid.data("image", [-1, 2, 6, 6]), 4, 3, padding=1, bias_attr=False)
    x = fluid.layers.pool2d(fluid.layers.batch_norm(x, act="relu"), 2, pool_stride=2)
    return fluid.layers.fc(fluid.layers.conv2d(x, 3, 2, act="relu"), 5)


def trained_and_frozen(folder, exe, out, activations, weights):
    from paddle.fluid.contrib.slim import quantization as slim

    place, scope = fluid.CPUPlace(), fluid.global_scope()
    graphs = [
        fluid.framework.IrGraph(fluid.core.Graph(fluid.default_main_program().clone(for_test).desc), for_test)
        for for_test in (False, True)
    ]
    kinds = {"activation_quantize_type": activations, "weight_quantize_type": weights, "window_size": 4}
    transform = slim.QuantizationTransformPass(scope, place, **kinds)
    for graph in graphs:
        transform.apply(graph)
    for _ in range(3):
        exe.run(graphs[0].to_program(), {"image": IMAGES}, [out.name])
    slim.QuantizationFreezePass(scope, place, weight_quantize_type=weights).apply(graphs[1])
    program = graphs[1].to_program()
    fluid.io.save_inference_model(folder, ["image"], [program.global_block().var(out.name)], exe, program, "m", "p")


def calibrated(folder, exe, out):
    from paddle.fluid.contrib.slim.quantization import PostTrainingQuantization

    fluid.io.save_inference_model(f"{folder}/float", ["image"], [out], exe)
    tool = PostTrainingQuantization(
        exe, f"{folder}/float", batch_generator=lambda: iter([[IMAGES]]), algo="abs_max", onnx_format=True
    )
    tool.quantize()
    tool.save_quantized_model(folder, "m.pdmodel", "m.pdiparams")
    Path(folder, "m.pdmodel").rename(Path(folder, "m"))
    Path(folder, "m.pdiparams").rename(Path(folder, "p"))


def record(name, kinds):
    exe, out = fluid.Executor(fluid.CPUPlace()), network()
    exe.run(fluid.default_startup_program())
    with tempfile.TemporaryDirectory() as folder:
        trained_and_frozen(folder, exe, out, *kinds) if kinds else calibrated(folder, exe, out)
        with fluid.scope_guard(fluid.Scope()):
            program, _, targets = fluid.io.load_inference_model(folder, exe, "m", "p")
            (output,) = exe.run(program.clone(), {"image": IMAGES}, targets)
        for op in program.global_block().ops:
            if op.has_attr("op_callstack"):
                op._remove_attr("op_callstack")
        files = {"model": program.desc.serialize_to_string(), "params": Path(folder, "p").read_bytes()}
    np.savez_compressed(file_of(name), output=output, **{key: np.frombuffer(data, "u1") for key, data in files.items()})


if __name__ == "__main__":
    import paddle

    assert not fluid.__name__.startswith("oarlock"), "expected values must come from a real release"
    for name, kinds in FORMS[paddle.__version__[:3]].items():
        main, startup = fluid.Program(), fluid.Program()
        main.random_seed = startup.random_seed = 7
        with fluid.program_guard(main, startup), fluid.unique_name.guard(), fluid.scope_guard(fluid.Scope()):
            record(name, kinds)
