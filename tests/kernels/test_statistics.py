import numpy as np
import pytest
import torch
from recorded.harness import rand

from oarlock.kernels.layout import channels_last
from oarlock.kernels.statistics import channel_moments


@pytest.mark.parametrize("shape", [(64, 32, 28, 28), (7, 20, 15, 15), (3, 1, 33, 33), (4096, 5), (2, 300, 20, 20)])
@pytest.mark.parametrize("layout", [channels_last, lambda x: x])
def test_moments_keep_their_digits(shape, layout):
    """Half of the values are one constant, like the background of an image, so rounding errors do not cancel."""
    x = np.maximum(rand(*shape), 0) + np.float32(0.3)
    mean, variance = channel_moments(layout(torch.from_numpy(x)))
    others = (0, *range(2, x.ndim))
    np.testing.assert_allclose(mean.numpy(), x.mean(others, dtype=float), rtol=3e-6)
    np.testing.assert_allclose(variance.numpy(), x.var(others, dtype=float), rtol=5e-6)
