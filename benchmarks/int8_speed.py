"""Times ResNet-18 at batch 1 in float32 and int8, in oarlock's predictor and, if it is installed, in ONNX Runtime.

All run in this process, in short turns, so that a busy moment slows them alike.
"""

import argparse
import importlib.util
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

import oarlock

oarlock.install()

import paddle.fluid as fluid  # noqa: E402
from predict_fluid import resnet18  # noqa: E402

from oarlock.kernels.quant import int8_native  # noqa: E402
from oarlock.quantization import Histogram, quantize_model  # noqa: E402

SHAPE = (3, 224, 224)
RUNS_IN_A_TURN = 10


def in_oarlock(folder):
    config = fluid.core.AnalysisConfig(str(folder))
    config.switch_use_feed_fetch_ops(False)
    predictor = fluid.core.create_paddle_predictor(config)
    image, output = predictor.get_input_tensor("image"), predictor.get_output_tensor(predictor.get_output_names()[0])

    def predict(images):
        image.copy_from_cpu(images)
        predictor.zero_copy_run()
        return output.copy_to_cpu()

    return predict


def in_onnx_runtime(folder, feeds, threads):
    """The exported float model, and what ONNX Runtime's own quantizer makes of it."""
    import onnxruntime
    from onnxruntime import quantization

    from oarlock.export import export_model

    class Reader(quantization.CalibrationDataReader):
        remaining = iter(feeds)

        def get_next(self):
            return next(self.remaining, None)

    exported, folded, int8 = (str(folder / f"{name}.onnx") for name in ("exported", "float32", "int8"))
    export_model(folder / "float32", exported, check=False)
    quantization.quant_pre_process(exported, folded, skip_symbolic_shape=True)
    # Without VNNI its kernels saturate unless the weights have 7 bits, which costs no time.
    activations = quantization.QuantType.QUInt8
    quantization.quantize_static(
        folded, int8, Reader(), per_channel=True, reduce_range=True, activation_type=activations
    )

    def session_of(path):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.force_spinning_stop", "1")  # or it would slow the next in turn
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        return lambda images: session.run(None, {"image": images})[0]

    return {"ONNX Runtime float32": session_of(folded), "ONNX Runtime int8": session_of(int8)}


def turn(predict, images, clock):
    """The median time of a run, after a pause in which the last one's threads go to sleep."""
    time.sleep(0.05)
    times = []
    for _ in range(RUNS_IN_A_TURN + 1):
        start = clock()
        predict(images)
        times.append(clock() - start)
    return statistics.median(times[1:])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--turns", type=int, default=15)
    parser.add_argument("--cpu-time", action="store_true", help="for one thread on a busy machine")
    args = parser.parse_args()
    torch.set_num_threads(args.threads)

    random = np.random.RandomState(0)
    images, *others = random.uniform(-1, 1, (9, 1, *SHAPE)).astype("float32")
    feeds = [{"image": each} for each in others]
    fluid.default_startup_program().random_seed = 1
    chances, exe = resnet18(fluid.layers.data("image", SHAPE)), fluid.Executor(fluid.CPUPlace())
    exe.run(fluid.default_startup_program())
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        fluid.io.save_inference_model(folder / "float32", ["image"], [chances], exe)
        # The weights are random, so their accuracy must not decide which layers are int8.
        quantize_model(folder / "float32", folder / "int8", feeds, settings={"conv2d": Histogram(), "mul": Histogram()})
        runtimes = {f"oarlock {each}": in_oarlock(folder / each) for each in ("float32", "int8")}
        if importlib.util.find_spec("onnxruntime"):
            runtimes |= in_onnx_runtime(folder, feeds, args.threads)

    clock = time.process_time if args.cpu_time else time.perf_counter
    turns = [{name: turn(each, images, clock) for name, each in runtimes.items()} for _ in range(args.turns)]
    kernels = "the native module" if int8_native.can_run() else "oneDNN"
    print(f"{args.threads} threads, {torch.backends.cpu.get_cpu_capability()}, int8 in {kernels}, {args.turns} turns")
    print(f"{'':22}{'ms':>7}   times as fast as oarlock float32: median (lowest to highest)")
    for name in runtimes:
        ratios = [each["oarlock float32"] / each[name] for each in turns]
        milliseconds = statistics.median(each[name] for each in turns) * 1000
        print(
            f"{name:22}{milliseconds:7.1f}   {statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
        )


if __name__ == "__main__":
    main()
