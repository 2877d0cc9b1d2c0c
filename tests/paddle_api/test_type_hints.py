"""What a type checker, and so an editor, makes of programs written for Paddle 2, fluid and paddle.v2."""

import subprocess
import sys

import pytest

from oarlock.paddle import _files, fluid, framework, io, tensor

CONFIG = """[mypy]
follow_imports = silent
[mypy-torch.*,scipy.*,onnx.*,oarlock.kernels.*,oarlock.ops.*,oarlock.transforms.*]
follow_imports = skip
follow_imports_for_stubs = True
"""
PROGRAM = """
from oarlock import paddle

class Activation(paddle.nn.ReLU): ...
dropout: paddle.nn.Dropout = paddle.nn.Dropout(0.1)
paddle.nn.Linear(3, 4, bias_attr=False)
paddle.nn.Conv2D(3, 4, (3, 3), padding="SAME", weight_attr=paddle.ParamAttr(name="w"))
x = paddle.sum(paddle.to_tensor([[1.0]]), axis=[0], dtype=paddle.float64)
paddle.nn.functional.relu(paddle.where(x > 0, x, 0.0)).numpy()
paddle.io.DataLoader(paddle.io.TensorDataset([[1, 2]]), batch_size=2)
paddle.static.data("x", [None, 3], "float32")
loss: paddle.Tensor = paddle.nn.functional.mse_loss(x, x).mean()
loss.backward()
print(float(loss), len(x), x.grad)
paddle.nn.Linear("3", 4)  # wrong
paddle.nn.Conv2D(3, 4, kernel_size=1.5)  # wrong
paddle.nn.Linaer(3, 4)  # wrong
paddle.sum(x, axis="rows")  # wrong
paddle.exp([1.0])  # wrong
paddle.argmax(x, dim=0)  # wrong
paddle.nn.functional.relu(x, inplace=True)  # wrong
paddle.save({}, 3)  # wrong

from oarlock.paddle import v2

row = v2.layer.data("row", v2.data_type.dense_vector(3))
v2.layer.fc([2 * row + 1], 1, act=v2.activation.Relu(), param_attr=[v2.attr.Param()], bias_attr=False)
v2.optimizer.Adam(learning_rate=0.1)
v2.layer.fc(row, 1, act="relu")  # wrong
v2.layer.fc(row, 1, act=v2.activation.Relu)  # wrong
v2.optimizer.Adam(learning_rat=0.1)  # wrong

from oarlock.paddle import fluid

image = fluid.data("image", [None, 1, 28, 28])
maps = fluid.layers.pool2d(fluid.layers.conv2d(image, 8, 3, padding="SAME", bias_attr=False), [2, 2])
logits = fluid.layers.fc([maps], 10, param_attr=fluid.initializer.Xavier(), bias_attr="b")
error = fluid.layers.softmax_with_cross_entropy(logits, fluid.layers.data("label", [1], dtype="int64"))
fluid.optimizer.Adam(0.01).minimize(fluid.layers.reduce_mean(fluid.layers.relu(error) * 2, dim=[0]))
fluid.Executor(fluid.CPUPlace()).run(fluid.default_startup_program())
net = fluid.dygraph.Sequential(fluid.dygraph.Conv2D(1, 8, 3), ("out", fluid.dygraph.Linear(3, 4, act="relu")))
net(fluid.dygraph.to_variable([1.0])).backward()
fluid.save_dygraph(net.state_dict(), "net")
net.parameters()[0].gradient()
fluid.layers.fc(image, "10")  # wrong
fluid.layers.fc(image, 10, param_attr=0.5)  # wrong
fluid.layers.conv2d(image, 8, "3")  # wrong
fluid.layers.pool2d(image, size=2)  # wrong
fluid.layers.reduce_sum(image, keepdim=True)  # wrong
fluid.layers.relu([1.0])  # wrong
fluid.dygraph.Linear("3", 4)  # wrong
"""


def test_mypy_finds_the_lazy_names_and_rejects_wrong_arguments(tmp_path):
    pytest.importorskip("mypy")
    names = [*framework.__all__, *tensor.__all__, *_files.__all__, *(f"io.{name}" for name in io.__all__)]
    for module in ("layers", "dygraph"):
        names += [f"fluid.{module}.{name}" for name, each in vars(getattr(fluid, module)).items() if callable(each)]
    lines = [*PROGRAM.splitlines(), *(f"paddle.{name}" for name in names)]
    (tmp_path / "mypy.ini").write_text(CONFIG)
    (tmp_path / "program.py").write_text("\n".join(lines))
    done = subprocess.run([sys.executable, "-m", "mypy", "program.py"], cwd=tmp_path, capture_output=True, text=True)
    rejected = {lines[int(line.split(":")[1]) - 1] for line in done.stdout.splitlines() if ": error:" in line}
    assert rejected == {line for line in lines if line.endswith("# wrong")}, done.stdout + done.stderr
