"""Files that a release of oarlock wrote, which every later one must open. Never write a release's folder again.

To add the current release's: python tests/storage/test_our_files.py
"""

from pathlib import Path

import numpy as np
import pytest

import oarlock
from oarlock.paddle import fluid
from oarlock.paddle import v2 as paddle
from oarlock.quantization import quantize_model

OURS = Path(__file__).with_name("ours")
TABLE, W = np.sin(np.arange(80)).reshape(5, 16), np.cos(np.arange(48)).reshape(16, 3) / 4
SENTENCES = [[0, 4, 2, -1], [3], [1, 1, 0]]
WORDS = fluid.create_lod_tensor(np.concatenate(SENTENCES)[:, None], [list(map(len, SENTENCES))], fluid.CPUPlace())
EXPECTED = np.tanh(np.array([sum(TABLE[at] for at in each if at >= 0) / len(each) for each in SENTENCES]) @ W)

pytestmark = pytest.mark.parametrize("folder", sorted(OURS.iterdir()), ids=lambda folder: folder.name)


def write(folder):
    words = paddle.layer.data("words", paddle.data_type.integer_value_sequence(5))
    mean = paddle.layer.pooling(paddle.layer.embedding(words, 16, name="table"), paddle.pooling.Avg())
    out = paddle.layer.fc(mean, 3, name="out")
    parameters = paddle.parameters.create(out)
    parameters["_table.w0"], parameters["_out.w0"] = TABLE, W
    folder.mkdir()
    parameters.to_tar(folder / "parameters.tar")
    paddle.topology.Topology(out).serialize_for_inference(folder / "topology.pkl")
    paddle.save_inference_model(folder / "float", out, parameters)
    quantize_model(folder / "float", folder / "dynamic")
    quantize_model(folder / "float", folder / "static", calibration=[{"words": WORDS}])


def test_a_v2_archive_and_topology(folder):
    parameters = paddle.parameters.Parameters.from_tar(folder / "parameters.tar")
    inference = paddle.inference.Inference(parameters, fileobj=folder / "topology.pkl")
    np.testing.assert_allclose(inference.infer([(each,) for each in SENTENCES]), EXPECTED, atol=1e-6)


@pytest.mark.parametrize(("name", "tolerance"), [("float", 1e-6), ("dynamic", 0.02), ("static", 0.02)])
def test_an_inference_model(folder, name, tolerance, exe, mode):
    program, _, fetches = fluid.io.load_inference_model(str(folder / name), exe)
    np.testing.assert_allclose(exe.run(program, {"words": WORDS}, fetches)[0], EXPECTED, atol=tolerance)


if __name__ == "__main__":
    write(OURS / oarlock.__version__)
