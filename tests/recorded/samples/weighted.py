import numpy as np

from recorded.harness import Sample, constant, fixed, floats, fluid, ids, ints, positive, rand

L, D = fluid.layers, fluid.dygraph
TREE = [[1, 2], [1, 3], [2, 4], [1, 5], [4, 6]]
FULL, PADDED = [[2, 1], [2, 3], [3, 6], [3, 4], [2, 5]], [[2, 1], [2, 3], [0, 0], [0, 0], [0, 0]]
CHANCES, TRUTHS = rand(3, 4, low=0.1, high=0.9), constant(rand(3, 4, low=0.0))


def tree_conv(other, *args, grad=False, **options):
    """Paddle's gradient is the derivative only for one output, and it leaves the rows of padding unset."""

    layer = (L if hasattr(L, "tree_conv") else fluid.contrib.layers).tree_conv

    def build(nodes, edges):
        out = layer(nodes, edges, *args, **options)
        return out if other is FULL else out[:, :3]

    return Sample(build, rand(2, 6, 3), ints(TREE, other, dtype="int32"), grad=grad, smooth=True)


def spectral_norm(weight, *args):
    """Paddle's gradient is not the derivative."""
    return Sample(lambda x: L.spectral_norm(x, *args), fixed(weight), grad=False, smooth=True, tolerance=1e-4)


def nll_loss(*shape, weighted=False, **options):
    def build(x, label, weight):
        return D.NLLLoss(weight if weighted else None, **options)(x, label)

    weight = fixed(positive(shape[1]))
    weight.constant = True
    return Sample(build, fixed(rand(*shape)), fixed(ids(shape[0], *shape[2:], below=shape[1])), weight)


SAMPLES = {
    "bilinear_tensor_product": Sample(lambda x, y: L.bilinear_tensor_product(x, y, 2, "tanh"), rand(3, 4), rand(3, 2)),
    "bilinear_tensor_product with no bias": Sample(
        lambda x, y: L.bilinear_tensor_product(x, y, 3, bias_attr=False), rand(2, 2), rand(2, 3)
    ),
    "spectral_norm": spectral_norm(rand(3, 4)),
    "spectral_norm of filters": spectral_norm(rand(2, 3, 2, 2), 1, 3, 0.1),
    "spectral_norm with no iteration": spectral_norm(rand(2, 3, 2), 0, 0),
    "tree_conv": tree_conv(FULL, 2, 3),
    "tree_conv deep": tree_conv(FULL, 1, max_depth=4, act=None, grad=True),
    "tree_conv padded": tree_conv(PADDED, 1, max_depth=3, act=None, bias_attr=False),
    "bce_loss": Sample(lambda x, y: D.BCELoss()(x, y), CHANCES, TRUTHS),
    "bce_loss weighted": Sample(lambda x, y, w: D.BCELoss(w, "none")(x, y), CHANCES, TRUTHS, fixed(positive(4))),
    "bce_loss at the ends": Sample(
        lambda x, y: D.BCELoss(reduction="none")(x, y), floats(0, 0, 1, 1), constant(floats(0, 1, 0, 1)), smooth=False
    ),
    "nll_loss": nll_loss(5, 3),
    "nll_loss weighted": nll_loss(5, 3, weighted=True, ignore_index=1),
    "nll_loss summed": nll_loss(2, 3, 2, 2, weighted=True, reduction="sum"),
    "nll_loss of each": nll_loss(2, 3, 4, weighted=True, reduction="none", ignore_index=2),
    "nll_loss with all ignored": Sample(lambda x, y: D.NLLLoss(ignore_index=0)(x, y), rand(2, 3), np.zeros(2, "int64")),
    "MSELoss": Sample(lambda x, y: D.MSELoss("sum")(x, y), rand(2, 3), rand(2, 3, salt=1)),
    "L1Loss": Sample(lambda x, y: D.L1Loss()(x, y), rand(2, 3), rand(2, 3, salt=1)),
}
