"""A program computes what its own release does, whichever the process runs as, and no attribute is lost on the way.

To write the model of oarlock 0.1.0 again, run this file from `tests` with that version.
"""

import json
import shutil

import numpy as np
import onnx_runs
import pytest
from recorded import releases
from recorded.releases import RELEASES, SAVED, cases_of, feed_of

from oarlock import paddle, settings
from oarlock.errors import ArgumentError, UnsupportedError
from oarlock.export import export_model
from oarlock.ir.dispatch import call
from oarlock.ir.messages import messages
from oarlock.ir.schema import REGISTRY
from oarlock.paddle import fluid

L = fluid.layers
each_release = pytest.mark.parametrize("release", RELEASES)
FROM_0_1 = SAVED / "oarlock-0.1"


def recorded(release, group):
    return json.loads((SAVED / release / "results.json").read_text())[group]


def assert_recorded(values, expected):
    for value, (name, each) in zip(values, expected.items(), strict=True):
        assert np.array(value).dtype == each["dtype"], name
        np.testing.assert_allclose(np.array(value), each["values"], 2e-5, 1e-6, err_msg=name)


def by_executor(folder, feed):
    exe = fluid.Executor(fluid.CPUPlace())
    program, _, fetches = fluid.io.load_inference_model(folder, exe)
    return exe.run(program, feed, fetches)


def by_predictor(folder, feed):
    config = fluid.core.AnalysisConfig(str(folder))
    config.switch_use_feed_fetch_ops(False)
    predictor = fluid.core.create_paddle_predictor(config)
    for name, array in feed.items():
        predictor.get_input_tensor(name).copy_from_cpu(array)
    predictor.zero_copy_run()
    return [predictor.get_output_tensor(name).copy_to_cpu() for name in predictor.get_output_names()]


def by_layer(folder, feed):
    with fluid.dygraph.guard():
        return [each.numpy() for each in paddle.jit.load(str(folder))(*feed.values())]


@each_release
@pytest.mark.parametrize("process", ["1.8", "2.4"])
@pytest.mark.parametrize("group", ["predicting", "detecting"])
@pytest.mark.parametrize("run", [by_executor, by_predictor, by_layer])
def test_a_saved_model_gives_its_releases_results(release, process, group, run, mode):
    settings.configure(release=process)
    assert_recorded(run(SAVED / release / group, feed_of(cases_of(group, release))), recorded(release, group))


@each_release
def test_a_saved_training_program_gives_its_releases_results(release, exe, mode):
    program = fluid.Program.parse_from_string((SAVED / release / "training" / "program").read_bytes())
    expected = recorded(release, "training")
    fetches = [each["fetch"] for each in expected.values()]
    assert_recorded(exe.run(program, feed_of(cases_of("training", release)), fetches), expected)


@each_release
def test_a_model_keeps_its_release_when_it_is_saved_again(release, exe, tmp_path):
    program, feeds, fetches = fluid.io.load_inference_model(SAVED / release / "predicting", exe)
    fluid.io.save_inference_model(tmp_path, feeds, fetches, exe, program.clone())
    assert fluid.io.load_inference_model(tmp_path, exe)[0].release == release
    assert_recorded(by_executor(tmp_path, feed_of(cases_of("predicting", release))), recorded(release, "predicting"))


@each_release
def test_an_export_gives_its_releases_results(release, tmp_path):
    export_model(SAVED / release / "predicting", tmp_path / "model.onnx", check=False)
    values = onnx_runs.run(str(tmp_path / "model.onnx"), feed_of(cases_of("predicting", release))).values()
    assert_recorded(values, recorded(release, "predicting"))


@pytest.mark.parametrize("release", RELEASES[:3])
@pytest.mark.parametrize("group", releases.GROUPS)
def test_append_op_follows_the_processes_release(release, group, exe):
    settings.configure(release=release)
    results = releases.append(cases := cases_of(group, release))
    assert_recorded(exe.run(feed=feed_of(cases), fetch_list=results), recorded(release, group))
    assert fluid.default_main_program().release == release


def test_the_cases_cover_the_table():
    from oarlock.ir.releases import DIFFERING_TYPES

    covered = {case.type for cases in releases.GROUPS.values() for case in cases.values()}
    # test_effects.py compares the text of one, and the recorded samples the LoD of the other.
    assert DIFFERING_TYPES - covered == {"matrix_nms", "print"}


@each_release
def test_a_file_without_a_version_is_told_by_its_contents(release):
    path = SAVED / ("scalars/exportable.pdmodel" if release == "2.6" else f"{release}/predicting/__model__")
    message = messages().ProgramDesc.FromString(path.read_bytes())
    message.version.version = 0
    assert fluid.Program.parse_from_string(message.SerializeToString()).release == release


OLD_CASES = {name: releases.PREDICTING[name] for name in ("equal", "far_end", "open_end", "long_stride")}
OLD_CASES["yolo_box"] = releases.DETECTING["yolo_box"]


def write_as_0_1():
    settings.configure(release="2.4")
    results, block = releases.append(OLD_CASES), fluid.default_main_program().global_block()
    block.ops[0]._set_attr("a_users_note", 3)
    results.append(fluid.data("number", [1], "int64") % 3)
    shutil.rmtree(FROM_0_1, ignore_errors=True)
    fluid.io.save_inference_model(FROM_0_1, [*feed_of(OLD_CASES), "number"], results, fluid.Executor())


@pytest.mark.parametrize("run", [by_executor, by_layer])
def test_a_file_of_oarlock_0_1_keeps_its_meaning(run, exe, tmp_path):
    """It sliced as NumPy does, and had 1.8's `equal` and 2.4's `yolo_box` and remainder."""
    program, feeds, fetches = fluid.io.load_inference_model(FROM_0_1, exe)
    fluid.io.save_inference_model(tmp_path, feeds, fetches, exe, program)
    x = releases.wave(2, 5)
    boxes = recorded("2.4", "detecting")["yolo_box"]["values"]
    expected = [[0, 0, 0, 1, 0], x[:, 3:-9:-1], x[:, -1:-1:-1], x[:, 4:0:-2], boxes, [2]]
    for folder in FROM_0_1, tmp_path:
        for got, wanted in zip(run(folder, feed_of(OLD_CASES) | {"number": np.array([-7])}), expected, strict=True):
            np.testing.assert_allclose(got, wanted, 2e-5, 1e-6)


def test_every_attribute_of_every_release_is_known():
    from oarlock.ir.known_attributes import is_known, refusal

    paddles, unknown, refused = json.loads((SAVED / "attributes.json").read_text()), [], []
    for op_type in REGISTRY.keys() & paddles.keys():
        definition = REGISTRY[op_type]
        unknown += [(op_type, name) for name in paddles[op_type] if not is_known(definition, name)]
        # Paddle's layers always set `interp_method`, and only models for prediction have `quantize_linear`.
        defaults = {name: value for name, value in paddles[op_type].items() if name not in ("interp_method", "is_test")}
        refused += filter(None, [refusal(definition, defaults)])
    assert (unknown, refused) == ([], [])


def saved_with(folder, exe, **attrs):
    out = L.conv2d(fluid.data("x", [1, 1, 2, 2]), 1, 1, bias_attr=False)
    for name, value in attrs.items():
        out.op._set_attr(name, value)
    exe.run(fluid.default_startup_program())
    fluid.io.save_inference_model(folder, ["x"], [out], exe)
    return out


@pytest.mark.parametrize(("name", "value"), [("fuse_relu", True), ("Scale_in", 0.0), ("future_option", 2)])
def test_an_attribute_that_may_matter_is_refused(name, value, exe, tmp_path):
    out, feed = saved_with(tmp_path, exe, **{name: value}), {"x": releases.wave(1, 1, 2, 2)}
    for run in by_executor, by_predictor, by_layer, lambda *_: exe.run(feed=feed, fetch_list=[out]):
        with pytest.raises(UnsupportedError, match=f"conv2d .*{name}"):
            run(tmp_path, feed)


def test_a_harmless_attribute_is_accepted(exe, tmp_path):
    saved_with(tmp_path, exe, use_mkldnn=True, out_threshold=2.5, Input0_threshold=1.5, fuse_relu=False)
    x, weight = releases.wave(1, 1, 2, 2), np.array(fluid.global_scope().find_var("conv2d_0.w_0").get_tensor())
    np.testing.assert_allclose(by_executor(tmp_path, {"x": x})[0], x * weight, 1e-6)


def test_a_mask_that_is_scaled_keeps_the_factor(eager_mode):
    assert L.scale(fluid.dygraph.to_variable(np.array([True, False])), -3).numpy().tolist() == [-3, 0]


def test_call_refuses_a_misspelt_attribute():
    with pytest.raises(ArgumentError, match="reduce_sum has no attribute 'keepdim'"):
        call("reduce_sum", {"X": fluid.data("x", [2])}, {"keepdim": False})


def test_an_eager_append_op_refuses_an_unknown_attribute(eager_mode):
    x, helper = fluid.dygraph.to_variable(releases.wave(2)), fluid.layer_helper.LayerHelper("sum")
    with pytest.raises(UnsupportedError, match="keepdim=True"):
        helper.append_op("reduce_sum", {"X": x}, {"Out": x}, {"keepdim": True})


if __name__ == "__main__":
    write_as_0_1()
