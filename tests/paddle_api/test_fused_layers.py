"""Paddle runs these only on a GPU, so they are held to the ordinary layer, which is recorded."""

import numpy as np
import pytest
from recorded.harness import rand

from oarlock import paddle
from oarlock.paddle.incubate.nn import FusedTransformerEncoderLayer

pytestmark = pytest.mark.usefixtures("as_2_4", "eager_mode")


def pair(before):
    plain = paddle.nn.TransformerEncoderLayer(6, 2, 8, 0.0, "gelu", normalize_before=before)
    fused = FusedTransformerEncoderLayer(6, 2, 8, 0.0, "gelu", normalize_before=before)
    for each in plain.parameters():
        each.set_value(paddle.randn(each.shape) / 2)
    attention = plain.self_attn
    projections = attention.q_proj, attention.k_proj, attention.v_proj
    values = [
        paddle.stack([each.weight.T for each in projections]).reshape([3, 2, 3, 6]),
        paddle.stack([each.bias for each in projections]).reshape([3, 2, 3]),
    ]
    for layer in (attention.out_proj, plain.norm1, plain.linear1, plain.linear2, plain.norm2):
        values += layer.parameters()
    for parameter, value in zip(fused.parameters(), values, strict=True):
        parameter.set_value(value)
    return plain, fused


@pytest.mark.parametrize("before", [False, True])
def test_values_and_gradients(before):
    mask, results = paddle.to_tensor(np.tril(np.ones((4, 4), bool))), []
    for layer in pair(before):
        x = paddle.to_tensor(rand(2, 4, 6), stop_gradient=False)
        y = layer(x, mask)
        results.append([y.numpy(), paddle.grad((y**3).sum(), x)[0].numpy()])
    np.testing.assert_allclose(*results, 1e-3, 1e-4)


def test_a_cache_continues_the_sequence():
    (_, fused), x = pair(False), paddle.to_tensor(rand(2, 4, 6))
    _, cache = fused(x[:, :3], cache=paddle.zeros([2, 2, 2, 0, 3]))
    last, cache = fused(x[:, 3:], cache=cache)
    assert cache.shape == [2, 2, 2, 4, 3]
    np.testing.assert_allclose(last, fused(x)[:, 3:], atol=1e-5)


def test_attention_is_dropped_only_in_training():
    layer, x = FusedTransformerEncoderLayer(6, 2, 8, 0.0, attn_dropout_rate=0.5), paddle.to_tensor(rand(2, 4, 6))
    assert layer(x).tolist() != layer(x).tolist()
    layer.eval()
    assert layer(x).tolist() == layer(x).tolist()
