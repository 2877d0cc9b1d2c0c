"""`paddle.Model` with its callbacks and logs, the metrics, `summary` and `flops`."""

import contextlib
import io
import os
import re
import tempfile

import numpy as np

from recorded.eager import Scenarios, is_release
from recorded.harness import fluid, ids, rand
from recorded.samples._operators import P

SCENARIOS, BOTH = Scenarios(), ("2.4", "2.6")
X, Y = np.sin(np.arange(40.0) ** 2).reshape(10, 4).astype("float32"), np.arange(10, dtype="int64").reshape(10, 1) % 3


def samples(count=10):
    class Samples(P.io.Dataset):
        def __len__(self):
            return count

        def __getitem__(self, index):
            return X[index], Y[index]

    return Samples()


@contextlib.contextmanager
def in_mode(mode):
    with contextlib.ExitStack() as stack:
        if mode == "static":
            stack.enter_context(fluid.framework._dygraph_guard(None))
            stack.enter_context(P.static.program_guard(P.static.Program(), P.static.Program()))
            stack.enter_context(P.static.scope_guard(P.static.Scope()))
        stack.enter_context(P.utils.unique_name.guard())
        yield


def classifier(rate=0.1):
    def linear(rows, columns):
        first = np.cos(np.arange(rows * columns)).reshape(rows, columns).astype("float32")
        return P.nn.Linear(rows, columns, P.ParamAttr(initializer=P.nn.initializer.Assign(first)))

    specs = P.static.InputSpec([None, 4], "float32", "x"), P.static.InputSpec([None, 1], "int64", "y")
    model = P.Model(P.nn.Sequential(linear(4, 5), P.nn.Tanh(), linear(5, 3)), *specs)
    optimizer = P.optimizer.Momentum(rate, parameters=model.parameters())
    model.prepare(optimizer, P.nn.CrossEntropyLoss(), P.metric.Accuracy((1, 2)))
    return model


def printed(function, pattern=""):
    """The lines that match, without their timings."""
    with contextlib.redirect_stdout(io.StringIO()) as out:
        function()
    text = re.sub(r"\d+[mu]?s/step *|ETA: \d+s|[\d.]+ (samples/)?sec|\x08", "", out.getvalue())
    return [line for line in re.split("[\r\n]", text) if line and re.match(pattern, line)]


@SCENARIOS.add("dygraph", "static", releases=BOTH)
def training(mode):
    with tempfile.TemporaryDirectory() as folder:
        with in_mode(mode):
            model = classifier(P.optimizer.lr.StepDecay(0.2, 2, 0.5))
            yield printed(
                lambda: model.fit(samples(), samples(7), 4, 2, log_freq=2, save_dir=folder), "step|Epoch|Eval"
            )
            yield sorted(os.listdir(folder))
            yield model.evaluate(samples(), 3, verbose=0)
            yield model.predict(samples(3), 2, verbose=0), model.predict(samples(3), 2, stack_outputs=True, verbose=0)
            yield model.eval_batch([X], [Y]), model.train_batch([X], [Y]), model.predict_batch([X[:1]])
            model.save(os.path.join(folder, "served"), training=False)
        with in_mode(mode):
            model = classifier(P.optimizer.lr.StepDecay(0.2, 100))
            model.load(os.path.join(folder, "0"))
            yield model.eval_batch([X], [Y])
        if mode == "static" and is_release("2.6"):
            return  # it saves under the name of the folder
        config = P.inference.Config(*(os.path.join(folder, "served" + each) for each in (".pdmodel", ".pdiparams")))
        config.switch_ir_optim(False)
        predictor = P.inference.create_predictor(config)
        predictor.get_input_handle("x").copy_from_cpu(X[:2])
        predictor.run()
        yield predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu()


@SCENARIOS.add("dygraph", "static", releases=BOTH)
def resuming(mode):
    with tempfile.TemporaryDirectory() as folder:
        with in_mode(mode):
            classifier().fit(samples(), batch_size=5, shuffle=False, verbose=0, save_dir=folder)
        for reset in (False, True):
            with in_mode(mode):
                model = classifier()
                model.load(os.path.join(folder, "final"), reset_optimizer=reset)
                yield [model.train_batch([X], [Y]) for _ in range(2)]


@SCENARIOS.add(1, 3, releases=BOTH)
def logs(verbose):
    model = classifier()
    yield printed(lambda: model.fit(samples(), batch_size=1, log_freq=4, verbose=verbose), "step")
    yield printed(lambda: model.predict(samples(), 2, verbose=verbose))


@SCENARIOS.add(releases=BOTH)
def accumulating_and_counting_steps():
    model = classifier()
    model.fit(samples(), batch_size=2, verbose=0, accumulate_grad_batches=3, num_iters=8)
    yield model.evaluate(samples(), 2, verbose=0, num_iters=2)


@SCENARIOS.add(releases=BOTH)
def order_of_callbacks():
    heard, listener = [], P.callbacks.Callback()
    for name in [each for each in dir(listener) if each.startswith("on_")]:
        setattr(listener, name, lambda *args, name=name: heard.append([name, *args[:-1]]))
    model = classifier()
    model.fit(samples(2), samples(1), verbose=0, callbacks=listener)
    yield listener.params
    model.predict(samples(1), verbose=0, callbacks=[listener])
    yield heard


@SCENARIOS.add("loss", "acc", releases=BOTH)
def monitors(name):
    model = classifier(1.0)
    stopping = P.callbacks.EarlyStopping(name, patience=3, min_delta=0.5, verbose=0)
    plateau = P.callbacks.ReduceLROnPlateau(name, 0.5, 1, 0, cooldown=2, min_lr=0.2)
    for each in (stopping, plateau):
        each.set_model(model)
        each.on_train_begin()
    for value in (5, 6, 4, 4, 3.8, 7, 7, 7, 7):
        for each in (stopping, plateau):
            each.on_eval_end({name: [value]})
        yield model.stop_training, model._optimizer.get_lr()


@SCENARIOS.add("Precision", "Recall", "Auc", releases=BOTH)
def metrics(name):
    metric, labels = getattr(P.metric, name)(), np.array([[1], [0], [1], [1], [0], [1]])
    scores = np.array([[0.5], [0.5], [0.9], [0.2], [0.7], [0.6]], "float32")
    scores = np.hstack([1 - scores, scores]) if name == "Auc" else scores
    yield metric.name(), metric.accumulate()
    for given in (scores, P.to_tensor(scores[::-1].copy())):
        metric.update(given, labels)
        yield metric.accumulate()
    metric.reset()
    yield metric.accumulate()


@SCENARIOS.add(releases=BOTH)
def accuracy_of_int32_labels():
    yield P.metric.accuracy(P.to_tensor(rand(4, 3)), P.to_tensor(ids(4, 1, below=3).astype("int32")), 2)


def convolutional():
    nn = P.nn
    frozen = P.ParamAttr(trainable=False)
    return nn.Sequential(
        *(nn.Conv2D(4, 6, 3, groups=2), nn.BatchNorm2D(6), nn.LeakyReLU(), nn.AvgPool2D(2), nn.MaxPool2D(1)),
        *(
            nn.Conv2DTranspose(6, 2, 2, bias_attr=False),
            nn.AdaptiveAvgPool2D(2),
            nn.Flatten(),
            nn.Linear(8, 300, frozen),
        ),
    )


def text_model():
    class Text(P.nn.Layer):
        def __init__(self):
            super().__init__()
            self.embedding, self.lstm = P.nn.Embedding(9, 4), P.nn.LSTM(4, 2, 2, "bidirect")
            self.encoder, self.cells = P.nn.TransformerEncoderLayer(4, 2, 8), P.nn.RNN(P.nn.GRUCell(4, 3))

        def forward(self, words, extra):
            return self.cells(self.encoder(self.lstm(self.embedding(words))[0] + extra))

    return Text()


@SCENARIOS.add(releases=BOTH)
def summaries():
    yield printed(lambda: print(P.summary(convolutional(), (-1, 4, 64, 64))["total_params"]))
    yield printed(lambda: P.summary(text_model(), [(2, 3), (2, 3, 4)], ["int64", "float32"]))
    yield printed(lambda: P.summary(P.nn.Linear(4, 2), input=P.to_tensor(X)))
    yield printed(classifier().summary)


@SCENARIOS.add(releases=BOTH)
def flops():
    def count(layer, x, y):
        layer.total_ops += 7

    lines = printed(lambda: P.flops(convolutional(), [2, 4, 12, 12], {P.nn.MaxPool2D: count}, True), "[+|]|Total")
    yield lines
    with in_mode("static"):
        P.nn.Sequential(*list(convolutional())[:-1])(P.static.data("x", [None, 4, 12, 12]))
        yield P.flops(fluid.default_main_program(), None)


@SCENARIOS.add(releases=BOTH)
def profiler_schedule():
    schedule = P.profiler.make_scheduler(closed=1, ready=1, record=2, repeat=2, skip_first=1)
    yield [schedule(step).name for step in range(11)]


@SCENARIOS.add(releases=("2.4",))
def kernel_names():
    names = ["elementwise_add", "elementwise_div", "elementwise_pow", "matmul_v2", "reduce_sum", "relu", "reshape2"]
    yield [P.inference._get_phi_kernel_name(name) for name in names]


@SCENARIOS.add(releases=BOTH)
def variables_as_text():
    with in_mode("static"):
        layer = P.nn.Linear(4, 2)
        yield str(P.static.data("x", [None, 4], "int64")), str(layer.weight), str(layer.bias)
