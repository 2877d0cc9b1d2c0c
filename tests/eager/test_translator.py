"""The translator's interface, what it keeps of Python, and what it refuses."""

import ast
import importlib.util
import inspect
import itertools
import traceback
import types

import numpy as np
import pytest
from recorded.translated import branches, fixed, halved_if_large

import oarlock
from oarlock.errors import DygraphModeError, FeedError, OarlockError, UnsupportedError
from oarlock.frontend.to_static.translator import _compiled
from oarlock.paddle import fluid
from oarlock.paddle.fluid.dygraph import ProgramTranslator, declarative, dygraph_to_static_func, guard, to_variable

L, D = fluid.layers, fluid.dygraph
X = np.arange(6, dtype="float32").reshape(2, 3)
counter = 0


@pytest.fixture(autouse=True)
def translator():
    ProgramTranslator.reset()
    yield ProgramTranslator.get_instance()
    ProgramTranslator.reset()


def translated(function, *args, **kwargs):
    """A function of arrays that runs the program."""
    main, startup, inputs, outputs = ProgramTranslator().get_program(function, *args, **kwargs)

    def run(*arrays):
        exe = fluid.Executor(fluid.CPUPlace())
        exe.run(startup)
        return exe.run(main, {variable.name: array for variable, array in zip(inputs, arrays)}, outputs)

    return run


def loaded(folder, *arrays):
    exe = fluid.Executor(fluid.CPUPlace())
    program, feeds, fetches = fluid.io.load_inference_model(folder, exe)
    return exe.run(program, dict(zip(feeds, arrays, strict=True)), fetches)


def line_of(function, mark):
    lines, first = inspect.getsourcelines(function)
    return first + next(position for position, line in enumerate(lines) if mark in line)


class Net(D.Layer):
    def __init__(self):
        super().__init__()
        self.linear, self.norm, self.calls = D.Linear(3, 2, fixed(3, 2)), D.BatchNorm(2), 0

    @declarative
    def forward(self, x, unused=None):
        self.calls += 1
        self.last = self.linear(declarative(halved_if_large)(x))
        return L.mean(self.last), self.norm(self.last)


def test_a_model_is_saved_with_its_latest_weights_and_left_as_it_was(translator, tmp_path):
    with guard():
        net = Net()
        optimizer = fluid.optimizer.SGD(0.1, parameter_list=net.parameters())
        for _ in range(3):
            loss, _ = net(X, X)
            loss.backward()
            optimizer.minimize(loss)
        weight, bias, scale, shift, mean, variance = (each.numpy() for each in net.parameters())
        last = net.last
    translator.save_inference_model(tmp_path, feed=[0], fetch=[1])
    assert net.calls == 3 and net.last is last
    assert {each.name for each in net.parameters()} < {path.name for path in tmp_path.iterdir()}
    for x, factor in ((X, 0.5), (-X[:1], 1)):
        expected = (x * factor @ weight + bias - mean) / np.sqrt(variance + 1e-5) * scale + shift
        np.testing.assert_allclose(loaded(tmp_path, x)[0], expected, rtol=1e-5)


def test_declarative_methods_run_as_graphs():
    class Scaled(D.Layer):
        def __init__(self, factor):
            super().__init__()
            self.factor = factor

        @declarative
        def forward(self, x):
            return x * self.factor

    with guard():
        for factor in range(12):
            layer = Scaled(factor)
            for x in (X, X + 1, X[:1]):
                np.testing.assert_array_equal(layer(x).numpy(), x * factor)
        assert _compiled(Scaled.forward.__wrapped__, layer)._cache.hits
        np.testing.assert_array_equal(oarlock.compile(layer)(to_variable(X)).numpy(), X * 11)


def test_the_last_function_to_be_new_is_saved(translator, tmp_path):
    with pytest.raises(ValueError, match="no program yet"):
        translator.save_inference_model(tmp_path)
    first, second = declarative(lambda x: x + 1), declarative(lambda x: x * 2)
    with guard():
        first(X), second(X), first(X)
    with pytest.raises(ValueError, match="positions among 1"):
        translator.save_inference_model(tmp_path, fetch=[1])
    translator.save_inference_model(tmp_path)
    np.testing.assert_array_equal(loaded(tmp_path, X)[0], X * 2)


def test_weights_that_were_never_trained_are_not_saved(translator, tmp_path):
    with guard():
        declarative(lambda x: D.Linear(3, 2)(x))(X)
    with pytest.raises(UnsupportedError, match="at each call"):
        translator.save_inference_model(tmp_path)


def test_arrays_become_tensors_only_while_it_is_enabled(translator):
    kinds = declarative(lambda x, *, y: (isinstance(x, np.ndarray), isinstance(y, np.ndarray)))
    with pytest.raises(DygraphModeError, match="guard"):
        kinds(X, y=X)
    with guard():
        assert kinds(X, y=X) == (False, False)
    translator.enable(False)
    assert kinds(X, y=X) == translator.get_program(kinds, X, y=X) == (True, True)
    assert translator.get_func(branches) is branches


def test_the_code_shows_the_rewritten_function(translator):
    (function,) = ast.parse(translator.get_code(declarative(branches))).body
    assert function.name == "branches"
    assert not any(isinstance(node, ast.If) for node in ast.walk(function))


def test_python_keeps_its_meaning():
    seen = []

    def function(items, *rest, factor=2):
        global counter
        total: int = 0
        for item in items:
            try:
                if item == 1:
                    continue
                total += 10 // item
            except ZeroDivisionError as error:
                seen.append(type(error))
            else:
                if (doubled := item * factor) > 6:
                    break
            finally:
                counter += 1
        else:
            return None
        while rest:
            _, *rest = rest
        return total, doubled, next(items), type([]) is list, list(each for each in (0, 2) if each or [])  # noqa: C400

    before = counter
    assert dygraph_to_static_func(function)(iter([0, 1, 2, 5, 7]), 8, 9) == (7, 10, 7, True, [2])
    assert dygraph_to_static_func(function)([1]) is None
    assert (seen, counter - before) == ([ZeroDivisionError], 5)


def test_recursion_and_decorators_are_followed():
    @D.no_grad
    def repeated(x, times):
        if times == 0:
            return x
        return repeated(x * 2 if L.mean(x) < 6 else x - 1, times - 1)

    run = translated(repeated, X, times=3)
    np.testing.assert_array_equal(run(X)[0], X * 4 - 1)
    np.testing.assert_array_equal(run(-X)[0], X * -8)


def test_constructors_and_hooks_see_the_real_size():
    class Average:
        def __init__(self, x):
            self.value = L.reduce_sum(x, 0) / x.shape[0]

    with guard():
        layer = D.Sequential()
    layer.register_forward_post_hook(lambda _, inputs, y: y + inputs[0].shape[0])
    run = translated(lambda x: Average(layer(x)).value, X[:1])
    np.testing.assert_array_equal(run(X)[0], X.mean(0) + 2)


def test_a_traceback_has_the_users_lines():
    def function(x):
        for size in (1, 0):
            if size < 2:
                x = x + 1 // size
        return x

    with pytest.raises(ZeroDivisionError) as caught:
        translated(function, X)
    last = traceback.extract_tb(caught.tb)[-1]
    assert (last.filename, last.lineno) == (__file__, line_of(function, "//"))


def test_an_assertion_is_checked_at_each_run_of_a_saved_model(translator, tmp_path):
    def function(x):
        assert L.mean(x) > 0
        return x * 2

    run = translated(function, X)
    with pytest.raises(OarlockError, match=f":{line_of(function, 'assert')}: "):
        run(-X)
    translator.save_inference_model(tmp_path)
    np.testing.assert_array_equal(loaded(tmp_path, X)[0], X * 2)
    with pytest.raises(OarlockError, match="select_input"):
        loaded(tmp_path, -X)


def test_a_size_that_became_a_constant_is_checked():
    run = translated(lambda x: L.stack([row * 2 for row in list(x)]), X)
    np.testing.assert_array_equal(run(X)[0], X * 2)
    with pytest.raises(FeedError):
        run(np.ones((3, 3), "float32"))
    with pytest.raises(FeedError):
        translated(lambda x: x / x.shape[1], X)(X[:, :2])


def test_the_result_may_have_either_dtype_or_rank():
    def function(x):
        owner = types.SimpleNamespace()
        if L.mean(x) > 0:
            owner.part = x[0]
            return L.cast(owner.part, "int64")
        return x

    run = translated(function, X)
    np.testing.assert_array_equal(run(X)[0], X[0].astype("int64"), strict=True)
    np.testing.assert_array_equal(run(-X)[0], -X, strict=True)


def test_a_vector_lines_up_with_the_last_axis():
    square = np.arange(9, dtype="float32").reshape(3, 3)
    np.testing.assert_array_equal(translated(lambda x, y: x + y, square, X[0])(square, X[0])[0], square + X[0])


@pytest.mark.parametrize("dtype", ["float64", "int64", "uint8", "bool"])
def test_eager_tensors_keep_their_exact_values(dtype):
    array = (np.random.RandomState(0).rand(5) * 200).astype(dtype)
    with guard():
        tensor = to_variable(array)
    for got in translated(lambda: (tensor, to_variable(array)))():
        assert got.dtype == dtype and (got == array).all()


def test_a_static_loop_makes_its_parameters_once_and_trains(exe):
    @dygraph_to_static_func
    def model(x):
        rounds = 0
        while rounds < L.reduce_max(x):
            x, rounds = x * 0 + L.fc(x, 3, act="tanh") + 2, rounds + 1
        return L.mean(x * x)

    loss = model(fluid.data("x", [None, 3]))
    assert [each.name for each in fluid.default_main_program().all_parameters()] == ["fc_0.w_0", "fc_0.b_0"]
    fluid.optimizer.SGD(0.05).minimize(loss)
    exe.run(fluid.default_startup_program())
    losses = [exe.run(feed={"x": X / 5}, fetch_list=[loss])[0] for _ in range(20)]
    assert losses[-1] < losses[0]


def test_two_translations_share_a_parameter():
    with guard():
        layer = D.Linear(3, 3)
    static = dygraph_to_static_func(layer)
    static(static(fluid.data("x", [None, 3])))
    assert len(fluid.default_main_program().all_parameters()) == 2


def test_edited_source_is_not_translated(tmp_path):
    (path := tmp_path / "edited.py").write_text("def f(x):\n    return x + x if x > 0 else x\n")
    spec = importlib.util.spec_from_file_location("edited", path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    path.write_text("def f(x):\n    return x * x if x > 0 else x\n")
    with pytest.raises(UnsupportedError, match=r"edited\.py:2"):
        translated(module.f, X[0, :1])


class Caching(D.Layer):
    def __init__(self, reads=lambda self, x: x):
        super().__init__()
        self.doubled, self.reads = None, reads

    def forward(self, x):
        if L.mean(x) <= 0:
            x = x * 1
        elif L.mean(x) > 1:
            if self.doubled is None:
                self.doubled = x * 2
            x = x + self.doubled
        return self.reads(self, x)


def test_a_layer_fills_a_cache_on_some_paths():
    with guard():
        layer = Caching()
    run = translated(layer.forward, X)
    assert [run(X * scale)[0].tolist() for scale in (1, 0.25, -1)] == [(X * each).tolist() for each in (3, 0.25, -1)]
    assert layer.doubled is None


@pytest.mark.parametrize(
    "reads",
    [
        lambda self, x: x if self.doubled is None else -x,
        lambda self, x: x + self.doubled if L.mean(x) > 2 else x,
        lambda self, x: x * hasattr(self, "doubled"),
    ],
)
def test_such_a_cache_cannot_be_read_afterwards(reads):
    with guard():
        layer = Caching(reads)
    with pytest.raises(UnsupportedError, match=r"a tensor decides whether .*doubled'"):
        translated(layer.forward, X)
    assert layer.doubled is None


REFUSED = {}
outside = []


def refused(cause):
    return lambda function: REFUSED.setdefault(function, cause) and function


@refused("'y' is float32.* or None")
def none_or_tensor(x, holds):
    y = None
    if holds:  # here
        y = x
    return x if y is None else y


@refused("'y' is")
def conflict_in_an_inner_branch(x, holds):
    y = 1
    if holds:
        if L.mean(x) > 1:  # here
            y = "one"
    else:
        x = x + 1
    return x * y


@refused("the result is")
def returns_on_one_path(x, holds):
    if holds:
        return x
    return None  # here


@refused("what 'outside' contains")
def grows_an_outer_list(x, holds):
    if holds:  # here
        outside.append(x)


@refused("what 'seen' contains")
def grows_a_set(x, holds):
    seen = set()
    while holds:  # here
        seen.add(1)


@refused("length of this list")
def joins_a_growing_list(x, holds):
    items = [x]
    if holds:
        items.append(x)
    return L.sums([x] + items)  # here  # noqa: RUF005


@refused("needs the truth")
def filters_by_tensor(x, holds):
    return [each for each in (x, x) if holds]  # here


@refused("needs the truth")
def catches_the_refusal(x, holds):
    try:
        return x * len([*filter(None, [holds])])  # here
    except Exception:
        return x


@refused("NumPy needs")
def calls_numpy(x, holds):
    return np.sum(np.asarray(x.numpy()))  # here


@refused("as a key")
def looks_up_a_number(x, holds):
    return x * (int(holds) in {1, 2})  # here


@refused("ValueError")
def raises(x, holds):
    try:
        if holds:
            raise ValueError("no")  # here
    except ValueError:
        return -x


@refused("how far this iterator")
def advances(x, holds):
    numbers = itertools.count()
    while L.mean(x) < 9:
        x = x + next(numbers)  # here


@refused("'cached' exists")
def asks_for_an_attribute(x, holds):
    owner = types.SimpleNamespace()
    while L.mean(x) < 9:
        if not hasattr(owner, "cached"):  # here
            owner.cached = x
        x = x + owner.cached


@refused("can only be returned")
def uses_either_dtype(x, holds):
    y = x if holds else L.cast(x, "int64")
    return y / 2  # here


@refused("one element")
def asks_a_matrix(x, holds):
    return x if x > 0 else -x  # here


@pytest.mark.parametrize("function", REFUSED)
def test_a_refusal_names_the_line(function):
    with pytest.raises(UnsupportedError, match=REFUSED[function]) as caught:
        translated(function, X, np.array([True]))
    assert caught.value.site.file == __file__ and "# here" in caught.value.site.source
    assert not outside


def test_lambdas_on_one_line_are_told_apart():
    nested = lambda x: lambda x: x + 1  # noqa: E731
    swapped = [lambda a, b: a - b, lambda b, a: a - b]
    packed = {1: lambda x: (x, x), (lambda: 2)(): lambda x: [x, x]}
    default = lambda x, f=lambda x: x * 5: f(x) + 1  # noqa: E731

    def function(x):
        assert (type(packed[1](x)), type(packed[2](x))) == (tuple, list)
        return nested(x)(x), swapped[0](x, 1), swapped[1](x, 1), default(x)

    np.testing.assert_array_equal(translated(function, X)(X), [X + 1, X - 1, 1 - X, X * 5 + 1])
