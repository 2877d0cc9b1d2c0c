"""`paddle.utils`, `paddle.device`, flags, the profiler, the hub, and the parts of `paddle.io` that only 2.x has."""

import json
import re

import numpy as np
import pytest

from oarlock import paddle, settings
from oarlock.errors import ArgumentError, RunError, UnsupportedError
from oarlock.frontend.loaders import sample_loader
from oarlock.paddle import io, utils
from oarlock.paddle.fluid.dataloader.dataloader_iter import _DataLoaderIterBase
from oarlock.paddle.utils import cpp_extension, dlpack

pytestmark = pytest.mark.usefixtures("as_2_4", "eager_mode")


def test_try_import_says_what_to_install():
    assert utils.try_import("numpy.linalg") is np.linalg
    with pytest.raises(ImportError, match=r"test_utils.py(.|\n)*pip install no_such_library$"):
        utils.try_import("no_such_library.part")
    with pytest.raises(ImportError, match="own words"):
        utils.try_import("no_such_library", "own words")


def test_dlpack_goes_there_and_back():
    x = paddle.to_tensor([[1.0, 2.0]])
    assert dlpack.from_dlpack(dlpack.to_dlpack(x)).tolist() == [[1, 2]]
    with pytest.raises(TypeError, match="DLPack capsule, but got list"):
        dlpack.from_dlpack([1])


@pytest.mark.parametrize("name", ["load", "setup", "CppExtension", "BuildExtension"])
def test_a_cpp_extension_is_refused(name):
    with pytest.raises(UnsupportedError, match="PyLayer"):
        getattr(cpp_extension, name)(sources=["a.cc"])


def test_flags_of_2x_are_kept(monkeypatch):
    flag = "FLAGS_gemm_use_half_precision_compute_type"
    monkeypatch.setenv(flag, "")
    assert paddle.get_flags(flag) == {flag: True}
    paddle.set_flags({flag: 0})
    assert paddle.get_flags([flag]) == {flag: False}


def test_a_lazy_parameter_waits_for_its_values():
    with paddle.LazyGuard():
        layer = paddle.nn.Linear(2, 3, paddle.ParamAttr(initializer=paddle.nn.initializer.Constant(2), trainable=False))
    assert layer.weight.shape == [2, 3]
    with pytest.raises(RunError, match="has no value yet"):
        layer.weight.numpy()
    layer.weight.initialize()
    layer.bias.set_value(np.ones(3, "float32"))
    assert layer(paddle.ones([1, 2])).tolist() == [[5, 5, 5]]
    assert (layer.weight.stop_gradient, layer.bias.stop_gradient) == (True, False)
    assert paddle.nn.Linear(1, 1).bias.tolist() == [0]


def test_gpu_calls_pass_when_the_cpu_stands_in():
    settings.configure(device="cpu")
    cuda, start, end = paddle.device.cuda, paddle.device.Event(), paddle.device.Event()
    before, stream = cuda.current_stream(0), cuda.Stream(0)
    with pytest.raises(RunError, match="recorded"):
        start.elapsed_time(end)
    with cuda.stream_guard(stream):
        start.record()
        assert cuda.current_stream(0) is stream
        stream.record_event(end)
    cuda.synchronize("gpu:0")
    cuda.empty_cache()
    assert cuda.current_stream(0) is before
    assert start.elapsed_time(end) > 0
    assert cuda.max_memory_allocated() == 0
    assert paddle.device.get_available_device() == ["gpu:0"]


def test_concat_dataset():
    joined = io.ConcatDataset([[0, 1], [], [2]])
    assert [*joined, joined[-1], joined[-3]] == [0, 1, 2, 2, 0]
    with pytest.raises(ArgumentError, match="read by index"):
        io.ConcatDataset([io.IterableDataset()])


def test_subset_sampler_shuffles_its_indices():
    drawn = list(io.SubsetRandomSampler(range(100, 150)))
    assert drawn != sorted(drawn) == list(range(100, 150))


def test_a_pass_shows_its_sampler_and_dataset():
    loader = io.DataLoader([1, 2, 3], batch_size=2)
    assert isinstance(epoch := loader(), _DataLoaderIterBase)
    assert (epoch._dataset, epoch._batch_sampler.batch_size) == ([1, 2, 3], 2)


@pytest.mark.parametrize(("release", "shape"), [("2.4", [1]), ("2.6", [])])
def test_an_array_with_no_axes(release, shape):
    settings.configure(release=release)
    assert next(io.DataLoader([np.array(3)], batch_size=None)()).shape == shape


def test_without_fork_the_loader_makes_its_own_batches(monkeypatch):
    monkeypatch.setattr(sample_loader, "can_fork", lambda: False)
    with pytest.warns(UserWarning, match="needs fork"):
        loader = io.DataLoader([1, 2], num_workers=2)
    assert [each.item() for each in loader] == [1, 2]


def test_the_profiler_records_the_scheduled_steps(tmp_path, capsys):
    profiler, x = paddle.profiler, paddle.ones([2, 3])
    handler = profiler.export_protobuf(tmp_path, "me")
    with profiler.Profiler(scheduler=(1, 3), on_trace_ready=handler, record_shapes=True) as running:
        for _ in range(4):
            profiler.RecordEvent("marked")(paddle.tanh)(x)
            running.step(num_samples=2)
    (saved,) = tmp_path.glob("me_time_*.paddle_trace.pb")
    profiler.load_profiler_result(saved).save(tmp_path / "timeline.json")
    events = json.loads((tmp_path / "timeline.json").read_text())["traceEvents"]
    assert [each["name"] for each in events] == ["tanh", "marked", "ProfileStep#1", "tanh", "marked", "ProfileStep#2"]
    assert events[0]["args"]["input_shapes"] == "[[2, 3]]"
    assert re.fullmatch(r" batch_cost: \S+ s ips: \S+ images/s", running.step_info("images"))
    running.summary(views=profiler.SummaryView.UDFView)
    assert re.findall(r"^(\w+) +2 ", capsys.readouterr().out, re.MULTILINE) == ["marked"]
    with pytest.raises(ValueError, match="is not a profile"):
        profiler.load_profiler_result(tmp_path / "timeline.json")


def test_hub_runs_a_local_hubconf(tmp_path):
    (tmp_path / "hubconf.py").write_text("def double(x):\n    'Doubles.'\n    return 2 * x\n_hidden = double\n")
    assert paddle.hub.list(tmp_path, "local") == ["double"]
    assert paddle.hub.help(tmp_path, "double", "local") == "Doubles."
    assert paddle.hub.load(tmp_path, "double", "local", x=4) == 8
    with pytest.raises(RunError, match="no entry point 'triple'"):
        paddle.hub.load(tmp_path, "triple", "local")
    with pytest.raises(ArgumentError, match="source='local'"):
        paddle.hub.list(tmp_path)


def test_masked_softmaxes():
    x, expected = paddle.zeros([1, 1, 2, 2]), [[[[1, 0], [0.5, 0.5]]]]
    assert np.allclose(paddle.incubate.softmax_mask_fuse_upper_triangle(x), expected)
    assert np.allclose(paddle.incubate.softmax_mask_fuse(x, paddle.to_tensor([[0, -1e4], [0, 0]])), expected)
