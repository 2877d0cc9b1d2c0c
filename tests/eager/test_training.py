"""What surrounds a dygraph training loop, where no release gives the expected value."""

import pstats

import numpy as np
import pytest
from recorded.eager import tensor
from recorded.eager.training import Model
from recorded.harness import rand

from oarlock import errors
from oarlock.paddle import fluid

D, L, SGD = fluid.dygraph, fluid.layers, fluid.optimizer.SGD

pytestmark = pytest.mark.usefixtures("eager_mode")


def test_with_no_list_every_parameter_that_has_a_gradient_steps():
    used, unused = D.Linear(2, 1), D.Linear(2, 1)
    before = used.weight.numpy()
    loss = used(tensor([1, 2]))
    loss.backward()
    assert [each.name for each, _ in SGD(0.5).minimize(loss)[1]] == [used.weight.name, used.bias.name]
    np.testing.assert_allclose(used.weight.numpy(), before - [[0.5], [1]], 1e-6)
    assert unused.weight.gradient() is None


def test_minimize_without_gradients_says_so():
    model = Model()
    optimizer, loss = model.optimizer(SGD), model.loss()
    with pytest.warns(UserWarning, match=r"call loss.backward\(\) first"):
        optimizer.minimize(loss)


def test_a_gradient_that_does_not_fit_changes_no_parameter():
    model = Model()
    (weight, bias), optimizer = model.parameters, model.optimizer(fluid.optimizer.Adam)
    with pytest.raises(errors.ArgumentError, match=r"test_training.py:\d+: adam: .* must agree in shape"):
        optimizer.apply_gradients([(bias, tensor(1, 1)), (weight, tensor(1))])
    np.testing.assert_equal([weight.numpy(), bias.numpy()], [rand(3, 2), rand(2)])
    assert not model.loss().stop_gradient


def test_a_schedule_object_needs_dygraph_mode():
    rate = D.NoamDecay(64, 3)
    with fluid.framework._dygraph_guard(None), fluid.program_guard(fluid.Program(), fluid.Program()):
        loss = L.mean(L.fc(L.data("x", [2]), 1))
        with pytest.raises(errors.DygraphModeError, match="NoamDecay works only in dygraph mode"):
            SGD(rate).minimize(loss)


def test_a_loader_copies_and_names_what_is_wrong():
    def reused():
        buffer = np.zeros(2, "float32")
        for step in range(3):
            buffer[:] = step
            yield [buffer]

    loader = fluid.io.DataLoader.from_generator(capacity=4).set_batch_generator(reused)
    assert [x.numpy().tolist() for (x,) in list(loader())] == [[0, 0], [1, 1], [2, 2]]
    with pytest.raises(errors.FeedError, match="field 1 of a batch is not an array"):
        list(loader.set_sample_list_generator(lambda: [[(1, [1]), (2, [1, 2])]]))
    with pytest.raises(errors.FeedError, match="same number of fields"):
        list(loader.set_sample_list_generator(lambda: [[(1, 2), (3,)]]))
    with pytest.raises(errors.ArgumentError, match="takes one place, but got 2"):
        loader.set_batch_generator(reused, fluid.cpu_places(2))


def test_data_parallel_in_one_process():
    linear = D.Linear(2, 1)
    model = D.parallel.DataParallel(linear, D.parallel.prepare_context())
    model.scale_loss(model(tensor([1, 2]))).backward()
    model.apply_collective_grads()
    assert model.parameters()[0].gradient().tolist() == [[1], [2]]
    assert list(model.state_dict()) == ["weight", "bias"]
    model.set_dict({"weight": rand(2, 1), "bias": rand(1)})
    np.testing.assert_equal(linear.weight.numpy(), rand(2, 1))


def test_several_processes(monkeypatch):
    monkeypatch.setenv("PADDLE_TRAINERS_NUM", "3")
    monkeypatch.setenv("PADDLE_TRAINER_ID", "1")
    assert (D.parallel.Env().nranks, D.ParallelEnv().local_rank) == (3, 1)
    assert list(fluid.contrib.reader.distributed_batch_reader(lambda: range(8))()) == [1, 4]
    for start in (D.prepare_context, lambda: D.DataParallel(D.Linear(1, 1), None)):
        with pytest.raises(errors.RunError, match="there are 3 trainers, but PADDLE_TRAINER_ENDPOINTS names 0"):
            start()


def test_the_profile_counts_kernels(tmp_path, monkeypatch):
    monkeypatch.setenv("FLAGS_tracer_profile_fname", str(tmp_path / "profile"))
    D.start_gperf_profiler()
    for _ in range(3):
        L.cos_sim(tensor([1, 2]), tensor([3, 4]))
    D.stop_gperf_profiler()
    calls = {
        (file.split("oarlock")[-1], name): n
        for (file, _, name), (n, *_) in pstats.Stats(f"{tmp_path}/profile").stats.items()
    }
    assert calls["/ops/math/matrix.py", "cos_sim"] == 3
