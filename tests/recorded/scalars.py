"""Models with 0-D tensors. To save them and record their results, run this from `tests` with the Python of 2.6.2:

python -m recorded.scalars

Each case is a function of a matrix `x` and a 0-D tensor `s`. Each group of cases is saved as one model.
"""

import json
import shutil
import tempfile
import warnings

import numpy as np

from recorded.releases import SAVED, fluid, paddle, wave, without_source_paths

FOLDER = SAVED / "scalars"
FEED = {"x": wave(2, 3), "s": np.array(0.75, "float32")}
P, F = paddle, paddle.nn.functional


def stacked_in_an_array(x, s):
    array = P.tensor.create_array("float32")
    for row in range(2):
        P.tensor.array_write(x[row].sum(), P.full([], row, "int64"), array)
    stacked = P.tensor.manipulation.tensor_array_to_tensor(array, 0, True)[0]
    return F.softmax(stacked) * P.tensor.array_length(array).astype("float32")


def doubled_in_a_loop(x, s):
    _, total = P.static.nn.while_loop(lambda i, _: i < 3, lambda i, total: (i + 1, total * 2), [P.full([], 0), s * 1])
    return P.stack([total, x.sum()])


def weight(*shape):
    start = P.nn.initializer.Assign(wave(*shape, low=0.5) if shape else np.array(1.5, "float32"))
    return P.static.create_parameter(shape, "float32", default_initializer=start)


def best(x):
    return x[:, 0].argmax()


def whole(value):
    return P.full([], value, "int64")


EXPORTABLE = {
    "arithmetic": lambda x, s: x / x.max() + x[0, 1] * s,
    "scalar_arithmetic": lambda x, s: (2 - s) ** 2 / P.maximum(s, x.min()).exp() + s % 0.5,
    "feed": lambda x, s: P.stack([s, -s]),
    "weight": lambda x, s: P.stack([weight() * s, weight()]),
    "size": lambda x, s: x.reshape([P.shape(x)[0] * 3]),
    "sizes": lambda x, s: P.stack([P.shape(x)[0], P.shape(x)[1]]),
    "mean": lambda x, s: x.mean(),
    "reductions": lambda x, s: P.stack([x.sum(), x.max(), x.min(), x.prod(), x.amax(), x.amin(), x.logsumexp()]),
    "reductions_of_0d": lambda x, s: P.stack([s.sum(), s.mean(0), s.max(-1, True), s.prod(), s.logsumexp()]),
    "any": lambda x, s: P.stack([(x > 0).any(), (x > 0).all(), (s > 0).all()]),
    "norms": lambda x, s: P.stack([x.norm(), x[0].norm(1, 0), x.norm(3), x.norm(np.inf), x.std()]),
    "stack": lambda x, s: F.softmax(P.stack([x[0].sum(), x[1].sum()])),
    "unsqueeze": lambda x, s: P.concat([x.max().unsqueeze(0), x.min().unsqueeze(-1)], -1),
    "squeeze": lambda x, s: P.stack([x[0:1, 1:2].reshape([1, 1]).squeeze(), s.squeeze(), s.squeeze(0)]),
    "flatten": lambda x, s: s.flatten(),
    "reshape": lambda x, s: P.stack([x[0, 0:1].reshape([]), s.reshape([1, -1]).reshape([])]),
    "transpose": lambda x, s: s.transpose([]),
    "unstack": lambda x, s: P.stack(P.unstack(x[0])[::-1]),
    "unbind": lambda x, s: P.stack(P.unbind(x[1])[::-1]),
    "element": lambda x, s: x[1, -1],
    "strided_element": lambda x, s: x[0, ::2][1],
    "new_axis": lambda x, s: s[None, ..., None],
    "index": lambda x, s: x[best(x)].cumsum(0),
    "gather": lambda x, s: P.gather(x, best(x)),
    "gather_column": lambda x, s: P.gather(x, best(x), axis=1),
    "gather_element": lambda x, s: P.gather(x[0], best(x)),
    "gather_nd": lambda x, s: P.gather_nd(x, P.stack([best(x), x[0].argmin()])),
    "shape": lambda x, s: P.shape(x.sum()),
    "numel": lambda x, s: P.stack([P.numel(x), P.numel(s)]),
    "argmax": lambda x, s: P.stack([x.argmax(), x[0].argmin(0), s.argmax(), s.argmax(0)]),
    "argmax_keepdim": lambda x, s: x.argmax(keepdim=True),
    "one_hot": lambda x, s: F.one_hot(x.argmax(), 6).cumsum(0),
    "embedding": lambda x, s: F.embedding(best(x), weight(2, 4), padding_idx=1) + F.embedding(best(x), weight(2, 4)),
    "vector_product": lambda x, s: P.matmul(x[0], x[1]),
    "full": lambda x, s: P.stack([P.full([], 2.0), P.full([], s), P.zeros_like(s), P.assign(np.array(3, "float32"))]),
    "full_of_size": lambda x, s: P.full([P.shape(x)[0], 2], s),
    "expand": lambda x, s: s.expand([2, 2]) + s.tile([2]) + s.expand([]) + s.expand_as(x)[:, :2],
    "arange": lambda x, s: P.arange(P.shape(x)[0]),
    "where": lambda x, s: P.where(s > x.max(), s, x.sum()),
    "compare": lambda x, s: P.logical_and(s == s, s >= x.mean()),
    "clip": lambda x, s: x.clip(-s, s) * s.clip(0, 0.5),
    "activations": lambda x, s: P.stack([f(s) for f in (F.relu, F.gelu, F.sigmoid, F.hardswish, F.softplus, P.tanh)]),
    "softmax": lambda x, s: P.stack([F.softmax(s), F.log_softmax(s)]),
    "cumsum": lambda x, s: P.concat([s.cumsum(), s.cumsum(0).unsqueeze(0)]),
    "topk": lambda x, s: P.stack([s.topk(1)[0], s.sort(), s.argsort().astype("float32")]),
    "flip": lambda x, s: s.flip([]),
    "add_n": lambda x, s: P.add_n([s, x.sum()]),
    "mse": lambda x, s: F.mse_loss(x[0], x[1]) + F.l1_loss(s, x.sum()),
}
OTHERS = {
    "array": stacked_in_an_array,
    "loop": doubled_in_a_loop,
    "branch": lambda x, s: P.stack([P.static.nn.cond(s > 0, lambda: x.sum(), lambda: s * 2), s]),
    "dot": lambda x, s: P.dot(x[0], x[1]),
    "dot_of_rows": lambda x, s: P.dot(x, x),
    "algebra": lambda x, s: P.stack([x.trace(), P.dist(x, s), P.einsum("ij,ij->", x, x)]),
    "determinant": lambda x, s: P.linalg.det(x.T @ x + P.eye(3)),
    "kron": lambda x, s: P.kron(s, s),
    "verdicts": lambda x, s: P.stack([P.allclose(x, x), P.equal_all(x, x), P.is_empty(x), P.isclose(s, s), s.isnan()]),
    "kthvalue": lambda x, s: P.stack([x[0].kthvalue(2)[0], s.kthvalue(1)[0]]),
    "median": lambda x, s: x[0].median(),
    "cumprod": lambda x, s: s.cumprod(0),
    "pairs": lambda x, s: P.stack([P.atan2(s, x.sum()), P.lerp(s, x.sum(), s), P.fmax(s, x.sum())]),
    "meshgrid": lambda x, s: P.meshgrid(s, x[0])[0],
    "scatter": lambda x, s: P.scatter(x, best(x), x[0] * 2) + P.scatter(x[0], best(x), s),
    "scatter_nd_add": lambda x, s: P.scatter_nd_add(x, P.stack([best(x), whole(2)]), s),
    "masked_select": lambda x, s: P.masked_select(s, s > 0),
    "repeat_interleave": lambda x, s: P.repeat_interleave(s, 2),
    "unique": lambda x, s: P.unique(s),
    "linspace": lambda x, s: P.linspace(s, x.sum(), 3),
    "prelu": lambda x, s: F.prelu(x, weight()) + F.prelu(-s, weight()),
    "cross_entropy": lambda x, s: F.cross_entropy(x, x.argmin(1)),
    "cross_entropy_of_row": lambda x, s: F.cross_entropy(x[0], best(x), reduction="none"),
    "nll_loss": lambda x, s: F.nll_loss(x, x.argmin(1)),
    "losses": lambda x, s: P.stack([F.kl_div(s, s), F.smooth_l1_loss(s, x.sum()), F.binary_cross_entropy(s, s / 2)]),
    "logit_loss": lambda x, s: F.binary_cross_entropy_with_logits(x.sum(), s.detach(), reduction="none"),
    "accuracy": lambda x, s: P.metric.accuracy(x, x.argmax(1, keepdim=True)),
    "random_shapes": lambda x, s: P.stack([P.rand([]), P.randn([]), P.randint(0, 2, []).astype("float32")]) * 0,
}
GROUPS = {"exportable": EXPORTABLE, "others": OTHERS}


def described(array):
    return {"dtype": array.dtype.name, "shape": list(array.shape), "values": array.ravel().tolist()}


def built(cases):
    """The feeds and the results, in the default program."""
    x, s = P.static.data("x", [None, 3]), P.static.data("s", [])
    x.stop_gradient = s.stop_gradient = False
    return [x, s], [build(x, s) for build in cases]


def record_model(group, executor):
    with fluid.program_guard(fluid.Program(), fluid.Program()), tempfile.TemporaryDirectory() as folder:
        feeds, results = built(GROUPS[group].values())
        executor.run(fluid.default_startup_program())
        P.static.save_inference_model(f"{folder}/net", feeds, results, executor)
        shutil.copy(f"{folder}/net.pdiparams", FOLDER / f"{group}.pdiparams")
        with open(f"{folder}/net.pdmodel", "rb") as file:
            (FOLDER / f"{group}.pdmodel").write_bytes(without_source_paths(file.read()))
        return dict(zip(GROUPS[group], map(described, executor.run(feed=FEED, fetch_list=results))))


def record_training(executor):
    """A program with Paddle's own gradient operators and updates, whose weights and learning rate are 0-D."""
    cases = [EXPORTABLE[name] for name in ("arithmetic", "weight", "reductions", "gather", "vector_product", "unbind")]
    with fluid.program_guard(fluid.Program(), fluid.Program()):
        loss = P.add_n([(each * each).mean() for each in built(cases)[1]])
        P.optimizer.Adam(0.1, grad_clip=P.nn.ClipGradByGlobalNorm(1.0)).minimize(loss)
        for name, program in ("startup", fluid.default_startup_program()), ("main", fluid.default_main_program()):
            (FOLDER / f"{name}.program").write_bytes(without_source_paths(program.desc.serialize_to_string()))
        executor.run(fluid.default_startup_program())
        fetches = [loss.name, "x@GRAD", "s@GRAD"]
        return [dict(zip(fetches, map(described, executor.run(feed=FEED, fetch_list=fetches)))) for _ in range(3)]


if __name__ == "__main__":
    assert paddle.__version__.startswith("2.6")
    warnings.simplefilter("ignore")
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir()
    exe = fluid.Executor(fluid.CPUPlace())
    recorded = {**{group: record_model(group, exe) for group in GROUPS}, "training": record_training(exe)}
    (FOLDER / "results.json").write_text(json.dumps(recorded) + "\n")
