"""Holds a v2 layer to a NumPy formula, and its gradients to finite differences.

A `Case` feeds columns by name. A column is a list with an item for each sample, in v2's own forms.
"""

import numpy as np

from oarlock import settings
from oarlock.ir.types import VarType
from oarlock.paddle import fluid
from oarlock.paddle import v2 as paddle
from oarlock.paddle.v2._lowering import Lowering
from oarlock.paddle.v2._machine import GradientMachine, fields_of, images_in
from oarlock.paddle.v2._parameter_store import ParameterStore

T = paddle.data_type


def numbers(*shape, seed=0, low=-1.0, high=1.0):
    return np.random.default_rng([seed, *shape]).uniform(low, high, shape).astype("float32")


def sequences(lengths, width, **options):
    """A column of dense sequences. Lists of lengths give nested ones."""
    seed = options.pop("seed", 0)
    return [
        sequences(each, width, seed=seed * 50 + at + 1, **options)
        if isinstance(each, list)
        else numbers(each, width, seed=seed * 50 + at, **options)
        for at, each in enumerate(lengths)
    ]


def dense(name, size, level=0, **options):
    return paddle.layer.data(name, T.dense_vector(size, level), **options)


def ids(name, count, level=0):
    return paddle.layer.data(name, T.integer_value(count, level))


class Case:
    """`weights` has a random value for each parameter, in its dims or else flat. Change them in place if need be."""

    def __init__(self, output, extra_layers=None, **columns):
        self.output, self.topology = output, paddle.topology.Topology(output, extra_layers)
        self.columns = columns
        self.weights = {
            each.name: numbers(*(each.dims or [each.size]), seed=100 + at)
            for at, each in enumerate(self.topology.proto().parameters)
        }

    def feeds(self):
        feeder = paddle.data_feeder.DataFeeder(self.topology.data_type(), list(self.columns))
        return feeder.convert(list(zip(*self.columns.values(), strict=True)))

    def run(self, training=False):
        self.machine = GradientMachine(self.topology, ParameterStore())
        self.machine.store.add(self.topology.shapes, self.weights.get)
        return self.machine.run(self.feeds(), training)

    def result(self, field="value", training=False):
        return np.array(self.run(training).outputs[0][field])

    def gradients(self):
        """What the trainer would get, flat. For a sparse update it has only the rows that were seen."""
        return {name: np.array(each[-1]).ravel() for name, each in self.run(training=True).gradients.items()}

    def lengths(self):
        """Those of the output's sequences, a list for each level."""
        lowering = Lowering(self.topology.shapes, False, images_in(self.feeds()))
        with lowering.building():
            signal = lowering.lower(self.topology.ordered)[self.output]
        if not signal.level:
            return []
        (found,) = self._evaluate(lowering, self._values("float32"), [signal.lod])
        assert len(found.lod()) == signal.level
        return found.recursive_sequence_lengths()

    def check(self, expected, field="value", lengths=None, gradients=True, tolerance=2e-5):
        """Compares with the expected rows in both modes, and checks the gradients."""
        for optimize in (False, True):
            settings.configure(optimize=optimize)
            got, expected = self.result(field), np.asarray(expected)
            assert got.shape == (expected.shape if field != "id" else (expected.size, 1))
            np.testing.assert_allclose(got.ravel(), expected.ravel(), rtol=tolerance, atol=tolerance)
        if lengths is not None:
            assert self.lengths() == lengths
        if gradients and field == "value":
            self.check_gradients()

    def check_gradients(self, skip=()):
        """In float64, along one random direction for each parameter and dense input that is not in `skip`."""
        lowering, target, found = self._differentiated()
        values = self._values("float64")
        analytic = self._evaluate(lowering, values, list(found.values()))
        assert set(found) - set(skip), "nothing has a gradient"
        for at, (name, gradient) in enumerate(zip(found, analytic)):
            if name not in skip:
                start, step = values[name], np.random.default_rng(at).normal(size=values[name].shape) * 1e-6
                ends = [self._evaluate(lowering, values | {name: start + each}, [target]) for each in (step, -step)]
                slope = (np.array(ends[0][0]).item() - np.array(ends[1][0]).item()) / 2e-6
                exact = (np.array(gradient).reshape(step.shape) * step).sum() / 1e-6
                np.testing.assert_allclose(exact, slope, rtol=1e-4, atol=1e-6, err_msg=name)

    def input_gradients(self):
        """Of the costs, for the dense inputs and the parameters. For a gradient that is not a derivative."""
        lowering, _, found = self._differentiated()
        return dict(zip(found, map(np.array, self._evaluate(lowering, self._values("float64"), list(found.values())))))

    def _differentiated(self):
        lowering = Lowering(self.topology.shapes, True, images_in(self.feeds()), VarType.FP64)
        with lowering.building():
            block, inputs = lowering.program.global_block(), self.topology.data_layers().values()
            signals = lowering.lower(inputs)
            for each in signals.values():
                if each.value is not None:
                    block.var(each.origin).stop_gradient = False
            signals = lowering.lower(self.topology.ordered, signals)
            target = lowering.total_loss()
            if target is None:
                out = block.var(fields_of(signals[self.output])["value"])
                target = fluid.layers.reduce_sum(fluid.layers.sin(out + 0.3))
            sources = [
                each for each in block.vars.values() if (each.is_data or each.persistable) and not each.stop_gradient
            ]
            found = dict(zip((each.name for each in sources), fluid.gradients(target, sources)))
        return lowering, target, {name: each for name, each in found.items() if each is not None}

    def _values(self, dtype):
        fed = {name: np.array(each) for name, each in self.feeds().items()}
        held = {name: each.reshape(self.topology.shapes[name]) for name, each in self.weights.items()}
        return {name: each.astype(dtype) if each.dtype.kind == "f" else each for name, each in (fed | held).items()}

    def _evaluate(self, lowering, values, fetches):
        scope, feeds = fluid.Scope(), self.feeds()
        for name, each in values.items():
            (feeds[name] if name in feeds else scope.var(name).get_tensor()).set(each)
        return fluid.Executor(fluid.CPUPlace()).run(lowering.program, feeds, fetches, scope=scope, return_numpy=False)
