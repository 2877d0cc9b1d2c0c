"""Programs with every operator whose results differ by release. Run this from `tests` with the Python of each of 1.6.1,
1.8.5, 2.4.2 and 2.6.2:

    python -m recorded.releases

It saves the programs and records their results. It also records the attributes of the release's operators.
"""

import json
import shutil
import warnings
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

try:
    from oarlock import paddle
    from oarlock.paddle import fluid
except ImportError:
    import paddle

    getattr(paddle, "enable_static", lambda: None)()
    fluid = getattr(paddle, "base", None) or __import__("paddle.fluid").fluid

SAVED = Path(__file__).parent / "expected" / "releases"
RELEASES = ("1.6", "1.8", "2.4", "2.6")
INF = float("inf")


def wave(*shape, low=-1.0, high=1.0):
    values = np.sin(np.arange(np.prod(shape)) * 1.7 + len(shape)).reshape(shape)
    return ((values + 1) / 2 * (high - low) + low).astype("float32")


def floats(*values):
    return np.array(values, "float32")


class Case(NamedTuple):
    """One operator. Of `outputs`, the first is compared, and `Slot=Input` overwrites that input."""

    type: str
    inputs: dict
    attrs: dict = MappingProxyType({})
    outputs: str = "Out"
    since: str = "1.6"
    gradient: str = ""  # the input whose gradient is compared instead


def backwards(start, end, stride, since="1.6"):
    attrs = {"axes": [1], "starts": [start], "ends": [end], "strides": [stride], "infer_flags": [1]}
    return Case("strided_slice", {"Input": wave(2, 5)}, attrs, since=since)


def assignment(x, dtype, *values):
    """`x[:, 1:3] = values`, which 2.6 saves as numbers that carry their own type."""
    attrs = {"axes": [1], "starts": [1], "ends": [3], "steps": [1], "shape": [2], "dtype": dtype}
    return Case("set_value", {"Input": x}, dict(attrs, values=list(values)), since="2.6")


def overhanging(rank):
    attrs = {"ksize": [3] * rank, "strides": [2] * rank, "paddings": [1] * rank}
    attrs.update(pooling_type="avg", ceil_mode=True, exclusive=False)
    return Case(f"pool{rank}d", {"X": wave(1, 2, *[4, 5, 4][:rank])}, attrs)


def update(op_type, state, since="1.6", **attrs):
    inputs = {"Param": wave(2, 3), "Grad": wave(6).reshape(2, 3), "LearningRate": floats(0.1)}
    inputs.update((slot, floats(0.8) if "Pow" in slot else wave(2, 3, low=0.1)) for slot in state.split())
    return Case(op_type, inputs, attrs, " ".join(f"{slot}Out={slot}" for slot in ["Param", *state.split()]), since)


SIGNED = {"X": np.array([7, -7, 7, -7, 0, 6], "int64"), "Y": np.array([2, 2, -2, -2, 3, 3], "int64")}
INFINITE = {"X": floats(INF, -INF, INF, 1, 0), "Y": floats(INF, -INF, -INF, 1, 1)}
FLAT = {"axis": 0, "flatten": True, "keepdims": True, "dtype": 3}
MOMENTS = "Moment1 Moment2 Beta1Pow Beta2Pow"
CORNERS = wave(2, 2, 1, 2, low=0, high=8)
HEAD = {
    "Scores": wave(2, 1, 2, 2, low=0),
    "BboxDeltas": wave(2, 4, 2, 2) / 4,
    "ImInfo": floats([30, 34, 1], [30, 34, 99]),  # at its scale, the second image's boxes are all too small
    "Anchors": np.concatenate([CORNERS, CORNERS + 12], -1),
    "Variances": np.ones((2, 2, 1, 4), "float32"),
}
TRANSCRIPTS = {
    "Logits": wave(4, 2, 3),
    "Label": np.array([[1, 2], [2, 0]], "int32"),
    "LogitsLength": np.array([4, 3], "int64"),
    "LabelLength": np.array([2, 1], "int64"),
}

PREDICTING = {
    "floordiv": Case("elementwise_floordiv", SIGNED),
    "integer_mod": Case("elementwise_mod", SIGNED),
    "float_mod": Case("elementwise_mod", {slot: each.astype("float32") for slot, each in SIGNED.items()}),
    "equal": Case("equal", INFINITE),
    "not_equal": Case("not_equal", INFINITE),
    "mish": Case("mish", {"X": wave(6) * 3}, {"threshold": 1.0}, since="1.8"),
    "pool2d": overhanging(2),
    "pool3d": overhanging(3),
    "count": Case("reduce_sum", {"X": wave(2, 3) > 0}, {"dim": [1]}, since="2.4"),
    "int32_sum": Case("reduce_sum", {"X": np.array([[5, -7], [1, 2]], "int32")}, {"dim": [1]}),
    "integer_pow": Case("pow", {"X": SIGNED["X"]}, {"factor": 2.5}, since="1.8"),
    "flat_argmax": Case("arg_max", {"X": wave(2, 3)}, FLAT, since="2.4"),
    "flat_argmin": Case("arg_min", {"X": wave(2, 3)}, FLAT, since="2.4"),
    "open_end": backwards(-1, -1, -1, since="1.8"),
    "far_end": backwards(3, -9, -1),
    "long_stride": backwards(4, 0, -2),
}
# ONNX has no form of these.
DETECTING = {
    "proposals": Case(
        "generate_proposals",
        HEAD,
        {"pre_nms_topN": 9, "post_nms_topN": 9, "nms_thresh": 0.5, "min_size": 2.0, "eta": 1.0},
        "RpnRois RpnRoiProbs",
    ),
    "yolo_box": Case(
        "yolo_box",
        {"X": wave(1, 6, 2, 3), "ImgSize": np.array([[16, 24]], "int32")},
        {"anchors": [4, 6], "class_num": 1, "conf_thresh": 0.1, "downsample_ratio": 8},
        "Boxes Scores",
    ),
    "set_floats": assignment(wave(2, 3), 5, 0.1, -2.5),
    "set_integers": assignment(np.zeros((2, 3), "int64"), 3, 2**40 + 1, -3),
    "set_booleans": assignment(wave(2, 3) > 0, 0, True, False),
    "set_backwards": Case(
        "set_value",
        {"Input": wave(5), "ValueTensor": floats(7)},
        {"axes": [0], "starts": [3], "ends": [-1], "steps": [-1]},
        since="2.4",
    ),
    "label_smooth": Case("label_smooth", {"X": wave(2, 3, 4)}, {"epsilon": 0.3}),
    "shard_index": Case(
        "shard_index", {"X": np.array([[6], [7], [13]], "int64")}, {"index_num": 20, "nshards": 3, "shard_id": 1}
    ),
}
TRAINING = {
    "adadelta": update("adadelta", "AvgSquaredGrad AvgSquaredUpdate", "2.6", rho=0.5, epsilon=0.1),
    "adam": update("adam", MOMENTS, since="1.8", epsilon=0.5),
    "lamb": update("lamb", MOMENTS, since="1.8", weight_decay=0.0),
    "lars": update("lars_momentum", "Velocity", mu=0.5, lars_weight_decay=0.0),
    "momentum": update(
        "momentum", "Velocity", "2.4", mu=0.5, regularization_method="l2_decay", regularization_coeff=0.5
    ),
    "leaky_relu": Case("leaky_relu", {"X": floats(-1, 0, 1)}, {"alpha": 0.25}, gradient="X"),
    "pool2d": overhanging(2)._replace(gradient="X"),
    "warpctc": Case("warpctc", TRANSCRIPTS, {"norm_by_times": True}, "Loss WarpCTCGrad", gradient="Logits"),
}
SEEDED = {"shape": [2, 3], "seed": 7}
TRAINING.update(
    uniform=Case("uniform_random", {}, SEEDED, since="2.4"),
    uniform_like=Case("uniform_random_batch_size_like", {"Input": wave(2, 1)}, SEEDED, since="2.4"),
    gaussian=Case("gaussian_random", {}, SEEDED, since="2.4"),
    truncated=Case("truncated_gaussian_random", {}, SEEDED, since="2.4"),
    dropout=Case("dropout", {"X": wave(2, 6)}, {"fix_seed": True, "seed": 7}, "Out Mask", since="2.4"),
)
GROUPS = {"predicting": PREDICTING, "detecting": DETECTING, "training": TRAINING}


def cases_of(group, release):
    return {name: case for name, case in GROUPS[group].items() if case.since <= release}


def feed_of(cases):
    return {f"{name}_{slot}": array.copy() for name, case in cases.items() for slot, array in case.inputs.items()}


def append(cases, lists_decays=False):
    """Adds the cases to the default program, and returns a result of each."""
    block, results = fluid.default_main_program().global_block(), []
    for name, case in cases.items():
        given = {
            slot: block.create_var(name=f"{name}_{slot}", shape=array.shape, dtype=array.dtype.name, is_data=True)
            for slot, array in case.inputs.items()
        }
        for slot, variable in given.items():
            variable.stop_gradient = slot != case.gradient
        made = {
            slot: given[old] if old else block.create_var(name=f"{name}_{slot}", dtype="float32")
            for slot, _, old in (each.partition("=") for each in case.outputs.split())
        }
        attrs = {key: [value] if lists_decays and "lars" in key else value for key, value in case.attrs.items()}
        block.append_op(type=case.type, inputs=given, outputs=made, attrs=attrs)
        result = next(iter(made.values()))
        results += fluid.backward.gradients([result], [given[case.gradient]]) if case.gradient else [result]
    return results


def save(group, cases, release, where):
    """Gives the results. A model is `__model__`; a training program is only serialized, as 1.8 then has no map."""
    program, executor = fluid.Program(), fluid.Executor(fluid.CPUPlace())
    with fluid.program_guard(program, fluid.Program()), fluid.scope_guard(fluid.Scope()):
        results, feed = append(cases, lists_decays=release >= "2"), feed_of(cases)
        values = executor.run(program, feed=feed, fetch_list=results, return_numpy=False)
        where.mkdir(parents=True)
        if group != "training" and release < "2":
            fluid.io.save_inference_model(str(where), list(feed), results, executor)
        elif group != "training":
            paddle.static.save_inference_model(
                str(where / "net"), list(map(program.block(0).var, feed)), results, executor
            )
            (where / "net.pdmodel").rename(where / "__model__")
    if group != "training":
        (where / "__model__").write_bytes(without_source_paths((where / "__model__").read_bytes()))
    else:
        (where / "program").write_bytes(without_source_paths(program.desc.serialize_to_string()))
    arrays = map(np.array, values)
    return {
        name: {"fetch": result.name, "dtype": array.dtype.name, "values": array.tolist()}
        for name, result, array in zip(cases, results, arrays)
    }


def without_source_paths(serialized):
    message = fluid.proto.framework_pb2.ProgramDesc.FromString(serialized)
    for op in (op for block in message.blocks for op in block.ops):
        for attr in op.attrs:
            if attr.name == "op_callstack":
                del attr.strings[:]
    return message.SerializeToString()


def operator_attributes():
    """By operator, the default of each attribute, or None where the release gives none."""
    defaults_of = getattr(fluid.core, "get_op_attrs_default_value", lambda _: {})
    extras_of = getattr(fluid.core, "get_op_extra_attrs", lambda _: {})
    found = {}
    for proto in fluid.framework.get_all_op_protos():
        defaults = defaults_of(proto.type.encode())
        attrs = {each.name: defaults.get(each.name) for each in proto.attrs}
        attrs.update(extras_of(proto.type))
        found[proto.type] = {name: value for name, value in attrs.items() if not name.startswith("op_")}
    return found


def record_attributes():
    """One file holds the union over the releases."""
    path = SAVED / "attributes.json"
    known = json.loads(path.read_text()) if path.exists() else {}
    for op_type, attrs in operator_attributes().items():
        for name, default in attrs.items():
            if known.setdefault(op_type, {}).get(name) is None:
                known[op_type][name] = default
    lines = [f'"{name}":{json.dumps(known[name], separators=(",", ":"), default=str)}' for name in sorted(known)]
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    assert not fluid.__name__.startswith("oarlock"), "expected values must come from a real release"
    warnings.simplefilter("ignore")
    release = paddle.__version__[:3]
    shutil.rmtree(SAVED / release, ignore_errors=True)
    results = {group: save(group, cases_of(group, release), release, SAVED / release / group) for group in GROUPS}
    (SAVED / release / "results.json").write_text(json.dumps(results, separators=(",", ":")) + "\n")
    record_attributes()
