"""Measures what int8 costs in accuracy and saves in size.

python benchmarks/int8_accuracy.py fashion [--data FOLDER]     # the network of examples/fashion_mnist.py
python benchmarks/int8_accuracy.py lac TEXT                    # with LAC installed; TEXT is a file of Chinese prose
"""

import argparse
import re
import runpy
import tempfile
from pathlib import Path

import numpy as np
import torch

import oarlock

oarlock.install()

import paddle.fluid as fluid  # noqa: E402

from oarlock import quantization  # noqa: E402

exe = fluid.Executor(fluid.CPUPlace())


def outputs(model, feeds):
    with fluid.scope_guard(fluid.Scope()):
        program, _, targets = fluid.io.load_inference_model(model, exe)
        return np.concatenate([np.array(exe.run(program, feed, targets, return_numpy=False)[0]) for feed in feeds])


def report(models, score):
    sizes = {name: sum(each.stat().st_size for each in path.iterdir()) for name, path in models.items()}
    for name, path in models.items():
        print(f"{name:26}{score(path):8.2%}{sizes[name]:12,} bytes, {sizes['float32'] / sizes[name]:.2f} times smaller")


def fashion(args, folder):
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "fashion_mnist.py"))

    def load(split):
        images, labels = zip(*example["reader"](args.data, split)())
        return np.array(images, "float32").reshape(-1, 1, 28, 28), np.array(labels, "int64").reshape(-1, 1)

    (images, labels), (test_images, test_labels) = load("train"), load("t10k")
    models = {}

    def train(name, steps, rate, int8):
        """Every network has the same names, so each goes on from the weights in the scope."""
        torch.manual_seed(args.seed)
        main, startup = fluid.Program(), fluid.Program()
        with fluid.program_guard(main, startup), fluid.unique_name.guard():
            chances = example["network"](fluid.layers.data("image", [1, 28, 28]))
            loss = fluid.layers.mean(
                fluid.layers.cross_entropy(chances, fluid.layers.data("label", [1], dtype="int64"))
            )
            if int8:
                quantization.prepare(main, training=True)
            fluid.optimizer.Adam(fluid.layers.exponential_decay(rate, 1000, 0.5)).minimize(loss)
        exe.run(startup)
        if models:
            fluid.io.load_params(exe, folder / "trained", main)
        random = np.random.RandomState(args.seed + bool(models))
        order = np.concatenate([random.permutation(len(images)) for _ in range(steps * 64 // len(images) + 1)])
        for batch in order[: steps * 64].reshape(steps, 64):
            exe.run(main, {"image": images[batch], "label": labels[batch]}, [loss])
        if not models:
            fluid.io.save_params(exe, folder / "trained", main)
        models[name] = folder / name
        final = quantization.convert(main) if int8 else main.clone(for_test=True)
        fluid.io.save_inference_model(models[name], ["image"], [chances], exe, final)

    def quantize(name, source, calibration, settings=None):
        models[name] = folder / name
        quantization.quantize_model(models[source], models[name], calibration, settings=settings)

    train("float32", 1875, 1e-3, int8=False)
    calibration = [{"image": each} for each in np.split(images[:1024], 16)]
    quantize("dynamic", "float32", None)
    for observer in (quantization.Histogram(), quantization.MinMax(), quantization.MovingAverage()):
        quantize(type(observer).__name__, "float32", calibration, {"*": observer})
    train("tuned as int8", 300, 1e-4, int8=True)
    train("tuned as float32", 300, 1e-4, int8=False)  # to tell the effect of the rounding from that of the steps
    quantize("tuned, then Histogram", "tuned as float32", calibration)

    tests = [{"image": each} for each in np.split(test_images, 100)]
    report(models, lambda model: np.mean(outputs(model, tests).argmax(1) == test_labels.ravel()))


def lac(args, folder):
    import LAC

    home = Path(LAC.__file__).parent / "lac_model"
    entries = (line.split("\t") for line in (home / "conf" / "word.dic").read_text("utf-8").splitlines())
    ids = {entry[1]: int(entry[0]) for entry in entries if len(entry) == 2}
    sentences = sorted(set(re.findall(r"[\u4e00-\u9fff][\u4e00-\u9fff\uff0c\u3001]{7,}", args.text.read_text("utf-8"))))
    np.random.RandomState(0).shuffle(sentences)

    def feed_of(batch):
        words = np.array([[ids.get(each, ids["OOV"])] for each in "".join(batch)], "int64")
        return {"words": fluid.create_lod_tensor(words, [list(map(len, batch))], fluid.CPUPlace())}

    calibration, tested = [feed_of(sentences[:100])], sentences[100:2100]
    feeds = [feed_of(tested[at : at + 20]) for at in range(0, len(tested), 20)]
    models = {"float32": home / "model", "dynamic": folder / "dynamic", "Histogram": folder / "static"}
    quantization.quantize_model(models["float32"], models["dynamic"])
    quantization.quantize_model(models["float32"], models["Histogram"], calibration)
    expected = outputs(models["float32"], feeds)
    print(f"{len(tested):,} sentences, {len(expected):,} tags")
    report(models, lambda model: np.mean(outputs(model, feeds) == expected))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", choices=["fashion", "lac"])
    parser.add_argument("text", nargs="?", type=Path)
    parser.add_argument("--data", default="/usr/share/datasets/fashion-mnist")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if args.model == "lac" and args.text is None:
        parser.error("lac needs a file of Chinese text")
    with tempfile.TemporaryDirectory() as folder:
        (lac if args.model == "lac" else fashion)(args, Path(folder))


if __name__ == "__main__":
    main()
