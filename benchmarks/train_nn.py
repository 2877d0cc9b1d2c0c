"""The MLP of train_dygraph.py, written with `paddle.nn` and `step()`."""

import numpy as np
import paddle
import workload
from paddle import nn


def main():
    name = workload.chosen()
    model = nn.Sequential(nn.Linear(784, 200), nn.Tanh(), nn.Linear(200, 200), nn.Tanh(), nn.Linear(200, 10))
    optimizer = paddle.optimizer.Adam(workload.RATE, parameters=model.parameters())

    def step(inputs, labels):
        loss = nn.functional.cross_entropy(model(paddle.to_tensor(inputs)), paddle.to_tensor(labels))
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        return loss.item()

    workload.serve(step, name, weights=sum(int(np.prod(each.shape)) for each in model.parameters()))


if __name__ == "__main__":
    main()
