"""Times ResNet-18 through the predictor, with MKL-DNN on. The same file runs on oarlock and on Paddle 1.8.5."""

import os
import tempfile

import paddle.fluid as fluid
import workload
from train_fluid import conv_norm, residual_block


def resnet18(x):
    x = fluid.layers.pool2d(conv_norm(x, 64, 7, 2, "relu"), 3, "max", 2, 1)
    for filters, stride in [(64, 1), (64, 1), (128, 2), (128, 1), (256, 2), (256, 1), (512, 2), (512, 1)]:
        x = residual_block(x, filters, stride)
    return fluid.layers.fc(fluid.layers.pool2d(x, pool_type="avg", global_pooling=True), 1000, act="softmax")


def save(folder):
    batch, shape = workload.WORKLOADS["resnet18"]
    chances = resnet18(fluid.data("image", [batch, *shape]))
    exe = fluid.Executor(fluid.CPUPlace())
    exe.run(fluid.default_startup_program())
    fluid.io.save_inference_model(folder, ["image"], [chances], exe)


def main():
    name = workload.chosen()
    with tempfile.TemporaryDirectory() as folder:
        with workload.preparing():
            save(folder)
        config = fluid.core.AnalysisConfig(folder)
        config.disable_gpu()
        config.enable_mkldnn()
        config.switch_use_feed_fetch_ops(False)
        config.set_cpu_math_library_num_threads(int(os.environ.get("OMP_NUM_THREADS", 1)))
        predictor = fluid.core.create_paddle_predictor(config)
    image, output = predictor.get_input_tensor("image"), predictor.get_output_tensor(predictor.get_output_names()[0])

    def step(images, _labels):
        image.copy_from_cpu(images)
        predictor.zero_copy_run()
        return output.copy_to_cpu().max()

    workload.serve(step, name)


if __name__ == "__main__":
    main()
