"""What the manual's fragments take for granted. Each function sets the scene, and gives or yields further names."""

import contextlib

import pytest
from recorded.harness import ids, rand

from oarlock import paddle, quantization, settings
from oarlock.export import export_model
from oarlock.paddle import fluid
from oarlock.paddle.fluid import dygraph, layers

IMAGES = rand(4, 1, 6, 6)
FEEDS = [{"image": IMAGES}, {"image": IMAGES / 2}]


def started():
    exe = fluid.Executor(fluid.CPUPlace())
    exe.run(fluid.default_startup_program())
    return exe


def samples():
    return zip(rand(64, 4), rand(64, 1))


def regression():
    """Not yet given an optimizer."""
    x, y = fluid.data("x", [None, 4]), fluid.data("y", [None, 1])
    loss = layers.mean(layers.square_error_cost(layers.fc(layers.fc(layers.fc(x, 8), 8), 1), y))
    main, feed = fluid.default_main_program(), {"x": rand(4, 4), "y": rand(4, 1)}
    programs = {"program": main, "main_program": main, "startup_program": fluid.default_startup_program()}
    return programs | {"x": x, "y": y, "loss": loss, "exe": started(), "samples": samples, "feed": feed, "batch": feed}


def training():
    names = regression()
    fluid.optimizer.SGD(0.1).minimize(names["loss"])
    started().run(feed=names["feed"], fetch_list=[names["loss"]])
    fluid.save(names["program"], "dir/net")
    return names


def fleet_of_one():
    from oarlock.paddle.fluid.incubate.fleet import collective
    from oarlock.paddle.fluid.incubate.fleet.base import role_maker

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(collective, "fleet", fleet := collective.Collective())
        names = regression()
        fleet.init(role_maker.PaddleCloudRoleMaker(is_collective=True))
        fleet.distributed_optimizer(fluid.optimizer.SGD(0.1)).minimize(names["loss"])
        yield names | {"epochs": 2, "reader": lambda epoch: [names["feed"]]}


def classifier():
    image = fluid.data("image", [None, 1, 6, 6])
    prediction = layers.fc(layers.conv2d(image, 4, 3, act="relu"), 10, act="softmax")
    main = fluid.default_main_program()
    return {
        "image": image,
        "prediction": prediction,
        "loss": layers.mean(prediction),
        "main": main,
        "exe": started(),
        "feeds": FEEDS,
    }


@contextlib.contextmanager
def saved_as(folder, feed):
    """Saves the program that is built in the block, up to the variable that it appends to the list."""
    with fluid.program_guard(fluid.Program(), fluid.Program()), fluid.unique_name.guard():
        yield (outputs := [])
        fluid.io.save_inference_model(folder, [feed], outputs, started())


def saved_models():
    for folder in ("models/resnet", "dir"):
        with saved_as(folder, "image") as outputs:
            names = classifier()
            outputs.append(names["prediction"])
            paddle.static.save_inference_model("dir/net", names["image"], outputs, names["exe"])
    with saved_as("models/tagger", "words") as outputs:
        words = fluid.data("words", [None, 1], "int64", lod_level=1)
        outputs.append(layers.dynamic_gru(layers.fc(layers.embedding(words, [10, 8]), 24), 8))
    with saved_as("models/big", "x") as outputs:
        outputs.append(layers.fc(fluid.data("x", [None, 256]), 256, param_attr=fluid.initializer.Constant(0.5)))
    return {"images": IMAGES, "batches": [IMAGES], "feeds": FEEDS, "source": "models/resnet", "destination": "int8"}


def quantized_model():
    names = saved_models()
    quantization.quantize_model("models/resnet", "models/resnet_int8", FEEDS)
    return names


def exported_tagger():
    saved_models()
    export_model("models/tagger", "tagger.onnx", check=False)
    return {}


def word_ids():
    return {"ids": ids(12, 1, below=10)}


def five_words():
    return {"ids": ids(5, 1, below=5000), "exe": fluid.Executor(fluid.CPUPlace())}


class MyLayer(dygraph.Layer):
    def __init__(self):
        super().__init__()
        self.conv, self.linear = dygraph.Conv2D(1, 4, 3), dygraph.Linear(64, 10, act="softmax")

    def forward(self, image):
        return self.linear(layers.reshape(self.conv(image), [-1, 64]))


def dygraph_mode():
    with dygraph.guard(fluid.CPUPlace()):
        model, x = MyLayer(), dygraph.to_variable(IMAGES)
        optimizer = fluid.optimizer.Adam(parameter_list=model.parameters())

        def network(image):
            return layers.mean(model(image))

        network(x).backward()
        optimizer.minimize(network(x))
        yield {
            "MyLayer": MyLayer,
            "model": model,
            "network": network,
            "optimizer": optimizer,
            "x": x,
            "images": x,
            "labels": ids(4, 1, below=10),
        }


def paddle_2():
    settings.configure(release="2.4")
    with dygraph.guard(fluid.CPUPlace()):
        yield {}


def dygraph_samples():
    with dygraph.guard(fluid.CPUPlace()):
        yield {"samples": samples, "model": layers.mse_loss}


def v2_archive():
    from oarlock.paddle import v2
    from oarlock.paddle.v2 import _graph

    _graph.reset_graph()
    price = v2.layer.fc(v2.layer.data("x", v2.data_type.dense_vector(13)), 1)
    with open("fit_a_line.tar", "wb") as file:
        v2.parameters.create(price).to_tar(file)
    _graph.reset_graph()
    return {}


def laplacian():
    from scipy.sparse import diags

    return {"laplacian": diags([-1.0, 2.0, -1.0], [-1, 0, 1], (1000, 1000), "csc")}
