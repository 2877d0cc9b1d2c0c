import numpy as np
import pytest
import torch
from recorded.harness import rand

from oarlock.kernels.layout import channels_last
from oarlock.kernels.nn.batch_norm import channel_moments, normalization_gradients


@pytest.mark.parametrize("shape", [(64, 32, 28, 28), (7, 20, 15, 15), (3, 1, 33, 33), (4096, 5), (2, 300, 20, 20)])
@pytest.mark.parametrize("layout", [channels_last, lambda x: x])
def test_moments_keep_their_digits(shape, layout):
    """Half of the values are one constant, like the background of an image, so rounding errors do not cancel."""
    x = np.maximum(rand(*shape), 0) + np.float32(0.3)
    mean, variance = channel_moments(layout(torch.from_numpy(x)))
    others = (0, *range(2, x.ndim))
    np.testing.assert_allclose(mean.numpy(), x.mean(others, dtype=float), rtol=3e-6)
    np.testing.assert_allclose(variance.numpy(), x.var(others, dtype=float), rtol=5e-6)


@pytest.mark.parametrize("shape", [(16, 16, 32, 32), (7, 20, 15, 15), (3, 1, 33, 33), (4096, 5)])
def test_gradients_follow_the_formula(shape):
    x, d_y, scale = rand(*shape) + 0.5, rand(*shape, salt=1) + 0.25, rand(shape[1])
    others = (0, *range(2, x.ndim))
    mean, inverse_std = x.mean(others, float, keepdims=True), x.var(others, float, keepdims=True) ** -0.5
    normal = (x - mean) * inverse_std
    centred = d_y - d_y.mean(others, float, keepdims=True) - normal * (d_y * normal).mean(others, keepdims=True)
    expected = [centred * inverse_std * scale.reshape(mean.shape), (d_y * normal).sum(others), d_y.sum(others, float)]

    images = [channels_last(torch.from_numpy(each)) for each in (d_y, x)]
    per_channel = [torch.from_numpy(each.astype("float32").reshape(-1)) for each in (scale, mean, inverse_std)]
    for got, wanted in zip(normalization_gradients(*images, *per_channel, 0, [True] * 3), expected, strict=True):
        np.testing.assert_allclose(got.numpy(), wanted, rtol=1e-5, atol=1e-5 * np.abs(wanted).max())
