"""Models with 0-D tensors. To save them and record their results, run this from `tests` with the Python of 2.6.2:

python -m recorded.scalars
"""

import json
import shutil
import tempfile

from recorded.releases import SAVED, fluid, paddle, wave, without_source_paths

X = wave(2, 3)


def stacked_in_a_loop(x):
    array = paddle.tensor.create_array("float32")
    for row in range(2):
        paddle.tensor.array_write(x[row].sum(), paddle.full([1], row, "int64"), array)
    return paddle.nn.functional.softmax(paddle.tensor.manipulation.tensor_array_to_tensor(array, 0, True)[0])


# In these, shape [1] serves as well.
HARMLESS = {
    "arithmetic": lambda x: x / x.max() + x[0, 1],
    "size": lambda x: x.reshape([paddle.shape(x)[0] * 3]),
    "index": lambda x: x[x[:, 0].argmax()].cumsum(0),
    "result": lambda x: x.mean(),
}
TELLING = {
    "stack": lambda x: paddle.nn.functional.softmax(paddle.stack([x[0].sum(), x[1].sum()])),
    "unsqueeze": lambda x: paddle.concat([x.max().unsqueeze(0), x.min().unsqueeze(0)], -1),
    "gather": lambda x: paddle.gather(x, x[:, 0].argmax()),
    "shape": lambda x: paddle.shape(x.sum()),
    "one_hot": lambda x: paddle.nn.functional.one_hot(x.argmax(), 6).cumsum(0),
    "array": stacked_in_a_loop,
}

if __name__ == "__main__":
    assert paddle.__version__.startswith("2.6")
    results, executor, where = {}, fluid.Executor(fluid.CPUPlace()), SAVED / "scalars"
    shutil.rmtree(where, ignore_errors=True)
    where.mkdir()
    for name, build in {**HARMLESS, **TELLING}.items():
        with fluid.program_guard(fluid.Program()), tempfile.TemporaryDirectory() as folder:
            x = paddle.static.data("x", [None, 3])
            out = build(x)
            results[name] = executor.run(feed={"x": X}, fetch_list=[out])[0].tolist()
            paddle.static.save_inference_model(f"{folder}/net", [x], [out], executor)
            with open(f"{folder}/net.pdmodel", "rb") as file:
                (where / f"{name}.pdmodel").write_bytes(without_source_paths(file.read()))
    (where / "results.json").write_text(json.dumps(results) + "\n")
