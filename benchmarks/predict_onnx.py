"""The model of predict_fluid.py, exported, in ONNX Runtime with all its optimizations."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import onnxruntime
import workload

# In a process of its own, so that this one's memory is ONNX Runtime's alone.
EXPORT = """
import sys, oarlock
oarlock.install()
import predict_fluid
from oarlock.export import export_model
predict_fluid.save(sys.argv[1])
export_model(sys.argv[1], sys.argv[2], check=False)
"""


def main():
    name, options = workload.chosen(), onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS", 1))
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/model.onnx"
        with workload.preparing():
            subprocess.check_call([sys.executable, "-c", EXPORT, f"{folder}/model", path], cwd=Path(__file__).parent)
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    workload.serve(lambda images, _labels: session.run(None, {"image": images})[0].max(), name)


if __name__ == "__main__":
    main()
