"""Two networks of train_fluid.py in paddle.v2. A step includes turning samples into a batch, and the metric."""

import paddle.v2 as paddle
import workload

layer, activation = paddle.layer, paddle.activation


def lenet():
    x = layer.data("x", paddle.data_type.dense_vector(784))
    for channels, filters in ((1, 20), (20, 50)):
        x = paddle.networks.simple_img_conv_pool(x, 5, filters, 2, num_channel=channels, pool_stride=2)
    return x


def lstm():
    words = layer.data("x", paddle.data_type.integer_value_sequence(workload.VOCABULARY))
    gates = layer.fc(layer.embedding(words, workload.WIDTH), 4 * workload.WIDTH, activation.Linear())
    return layer.pooling(layer.lstmemory(gates))


def main():
    name = workload.chosen()
    classes = layer.fc({"lenet": lenet, "lstm": lstm}[name](), 10, activation.Softmax())
    cost = layer.classification_cost(classes, layer.data("label", paddle.data_type.integer_value(10)))
    trainer = paddle.trainer.SGD(cost, paddle.parameters.create(cost), paddle.optimizer.Adam())
    costs = [0.0]

    def note_cost(event):
        if isinstance(event, paddle.event.EndIteration):
            costs[0] = event.cost

    def samples(inputs, labels):
        return [(each.ravel(), int(label)) for each, (label,) in zip(inputs, labels)]

    trainer.train(lambda: workload.timed(workload.batches(name, samples), costs), event_handler=note_cost)


if __name__ == "__main__":
    main()
