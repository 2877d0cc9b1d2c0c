"""The network of predict_fluid.py through Paddle 3.3's predictor, with oneDNN on."""

import os
import tempfile

import paddle
import workload
from paddle import inference, nn
from train_paddle3 import conv_norm, resnet


def save(prefix):
    batch, shape = workload.WORKLOADS["resnet18"]
    stem = conv_norm(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2D(3, 2, 1)
    model = nn.Sequential(resnet(stem, [64, 64, 64, 128, 128, 256, 256, 512, 512], 1000), nn.Softmax())
    model.eval()
    paddle.jit.save(model, prefix, [paddle.static.InputSpec([batch, *shape], name="image")])


def main():
    name = workload.chosen()
    with tempfile.TemporaryDirectory() as folder:
        with workload.preparing():
            save(f"{folder}/model")
        config = inference.Config(f"{folder}/model.json", f"{folder}/model.pdiparams")
        config.enable_onednn()
        config.set_cpu_math_library_num_threads(int(os.environ.get("OMP_NUM_THREADS", 1)))
        predictor = inference.create_predictor(config)
    image, chances = predictor.get_input_handle("image"), predictor.get_output_handle(predictor.get_output_names()[0])

    def step(images, _labels):
        image.copy_from_cpu(images)
        predictor.run()
        return chances.copy_to_cpu().max()

    workload.serve(step, name)


if __name__ == "__main__":
    main()
