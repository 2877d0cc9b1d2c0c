"""The ways in which the toolkits' models use Python under `jit.save`. A saved function must give the eager results."""

# ruff: noqa: RUF005, RUF046, SIM108, UP031

import math

import numpy as np
import pytest
from recorded.harness import rand

from oarlock import paddle, settings
from oarlock.frontend.layers.nests import flatten

F = paddle.nn.functional
IDIOMS = {}
SHAPES = [(2, 4, 6), (3, 4, 4), (1, 4, 5)]


def idiom(function):
    IDIOMS[function.__name__] = function
    return function


@idiom
def join_a_grown_list(x):
    rows = []
    for row in range(paddle.shape(x)[0]):
        rows.append(x[row] * 2)
    return paddle.concat(rows), paddle.stack(rows, axis=1), paddle.concat(x=rows, axis=-1)


@idiom
def slices_by_running_offset(x):
    counts, rows = paddle.sum((x[:, :, 0] > -9).astype("int32"), axis=1).astype("int32"), x.flatten(0, 1)
    start, parts, kept = 0, [], []
    for i in range(counts.shape[0]):
        part = rows[start : start + counts[i], :]
        if part.sum() > 0:
            kept.append(counts[i : i + 1])
        else:
            part = paddle.zeros_like(part[:1])
            kept.append(paddle.ones([1], "int32"))
        parts.append(part)
        start += counts[i]
    return paddle.concat(parts), paddle.concat(kept)


@idiom
def first_step_differs(x):
    for step in range(paddle.shape(x)[0]):
        if step == 0:
            total = x[step]
        else:
            total = total + x[step]
    return total


@idiom
def generate_with_a_cache(x):
    options, state, length = (
        {"cache": (x[:, :, :1].transpose([0, 2, 1]),) * 2, "on": True},
        x[:, :, 0],
        paddle.shape(x)[2],
    )
    done = paddle.zeros([1], "int32")
    while done < length:
        cache = options["cache"]
        keys = paddle.concat([cache[0], state.unsqueeze(1)], axis=1)
        state = paddle.tanh(keys.sum(1))
        options["cache"] = keys, keys * 2
        done += 1
        if not paddle.any(state < 2):
            break
    return state


@idiom
def compare_shapes(x):
    y = x[:, :, :4]
    assert x.shape[:2] == y.shape[:2]
    if x.shape != y.shape:
        y = y * 2
    if tuple(x.shape[1:]) == (4, 4):
        y = y + 1
    if x.shape[0] in (1, 2):
        y = y - 3
    return y if x.shape[2] not in [5] else -y


@idiom
def sizes_through_math(x):
    _, channels, width = x.shape
    padded = int(math.ceil(width / 4)) * 4
    side = int(np.ceil(width / 4)) + math.floor(width**0.5) + round(width / 4) + int(math.sqrt(width * channels))
    y = F.pad(x, [0, padded - width], data_format="NCL")
    return y * side / math.log(width) + np.sqrt(width), paddle.ones([int(np.prod(x.shape[1:]))]) * math.prod(x.shape)


@idiom
def sizes_as_arguments(x):
    batch, channels, width = x.shape
    image = x.reshape([batch, 2, channels // 2, width])
    return (
        F.interpolate(image[:, :, :1, :2], size=image.shape[2:], mode="bilinear"),
        paddle.arange(width) + paddle.arange(end=width, dtype="float32").astype("int64"),
        paddle.full([batch, 1], width, "float32"),
        paddle.zeros((batch, width)),
        paddle.tile(x[:1], [batch, 1, 1]) + paddle.expand(x[:1], [batch, -1, -1]),
        x.reshape(x.shape[:1] + [-1]),
        x[:, :, width // 2 : width - 1],
        paddle.to_tensor([batch, width]) + paddle.to_tensor([width / 2, 1]).astype("int64"),
        paddle.to_tensor(width / 2),
        paddle.topk(x, min(width, 5))[0],
        paddle.clip(x * 9, 0, width - 1),
    )


@idiom
def unpack_a_shape_tensor(x):
    batch, channels, width = paddle.shape(x)
    return x.reshape([batch, channels * width]), x.size + paddle.zeros([1], "int64"), x.ndim + x


@idiom
def comprehensions_over_a_size(x):
    rows = [x[i] * 2 for i in range(x.shape[0])]
    sums = [row.sum(0) for row in x]
    return paddle.stack(rows), paddle.concat(sums)


@idiom
def lists_in_a_dict(x):
    found = {"high": [], "low": []}
    for row in x:
        found["high"].append(row.max(0))
        found["low"] += [row.min(0)]
    return {name: paddle.stack(rows) for name, rows in found.items()}


@idiom
def write_columns(x):
    out = paddle.zeros_like(x)
    for step in range(x.shape[2]):
        out[:, :, step] = x[:, :, step] * step
        if step > 4:
            out[:, 0] += 1
    return out


@idiom
def an_empty_result(x):
    picked = paddle.nonzero(x[:, 0, 0] > 0)
    if picked.shape[0] == 0 or len(picked) > 2:
        return paddle.zeros([0, 4], "float32"), paddle.to_tensor([0], "int32")
    return paddle.gather(x[:, :, 0], picked.flatten()), paddle.shape(picked)[:1]


@idiom
def numbers_from_tensors(x):
    count = (x > 0).astype("int64").sum().item()
    return x * count + float(x.mean()) + int(x.max() * 10) + x[0, :, 0].cpu().tolist()[1]


@idiom
def all_and_any(x):
    if all(size > 2 for size in x.shape):
        x = x + 1
    if any([x.shape[0] == 1, x.shape[2] == 6]):
        x = x * 2
    return x * max(x.shape) - min([x.shape[0], 2])


@idiom
def check_then_raise(x):
    if x.shape[2] > 100:
        raise ValueError(f"a width of {x.shape[2]} is too great")
    assert x.shape[0] < 100, "a batch of %d is too great" % x.shape[0]
    return x + 1


@pytest.fixture(params=["2.4", "2.6"])
def release(request):
    settings.configure(release=request.param)
    with paddle.fluid.dygraph.guard(), paddle.fluid.unique_name.guard():
        yield


@pytest.mark.parametrize("name", IDIOMS)
def test_a_saved_function_gives_the_eager_results(name, release, tmp_path):
    paddle.jit.save(IDIOMS[name], tmp_path / "m", [paddle.static.InputSpec([None, 4, None])])
    loaded = paddle.jit.load(tmp_path / "m")
    config = paddle.inference.Config(str(tmp_path / "m.pdmodel"), str(tmp_path / "m.pdiparams"))
    predictor = paddle.inference.create_predictor(config)
    for shape in SHAPES:
        array = rand(*shape)
        predictor.get_input_handle("x").copy_from_cpu(array)
        predictor.run()
        predicted = [predictor.get_output_handle(each).copy_to_cpu() for each in predictor.get_output_names()]
        expected, interpreted = (flatten(each(paddle.to_tensor(array))) for each in (IDIOMS[name], loaded))
        for eager, *saved in zip(expected, interpreted, predicted, strict=True):
            for result in saved:
                np.testing.assert_allclose(np.asarray(result), eager.numpy(), 1e-5, 1e-6, strict=True)
