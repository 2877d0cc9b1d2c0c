"""What the recorded samples of the vision operators leave out: empty and degenerate regions, and mistakes."""

import numpy as np
import pytest
import torch
from recorded.harness import Feed, Sample, fixed, floats, ints, observe, ragged, rand
from recorded.samples.nn.normalization import synchronized

from oarlock.ops.nn.warping import grid_sampler
from oarlock.paddle import fluid

L = fluid.layers
IMAGES, BOXES = rand(2, 4, 3, 3), floats([0, 0, 2, 2], [1, 1, 2, 2])
POOLS = {
    "roi_pool": lambda x, rois: L.roi_pool(x, rois, 2, 2),
    "roi_align": lambda x, rois: L.roi_align(x, rois, 2, 2),
    "psroi_pool": lambda x, rois: L.psroi_pool(x, rois, 1, 1.0, 2, 2),
    "prroi_pool": lambda x, rois: L.prroi_pool(x, rois, 1.0, 2, 2),
    "deformable": lambda x, rois: L.deformable_roi_pooling(x, rois, x * 0, True, pooled_height=2, pooled_width=2),
    "perspective": lambda x, rois: L.roi_perspective_transform(x, L.concat([rois, rois], 1), 2, 2)[0],
}


@pytest.mark.parametrize("name", POOLS)
def test_no_regions(name, exe):
    sample = Sample(POOLS[name], IMAGES, Feed(BOXES[:0], constant=True, lengths=[[0, 0]]))
    with sample.built() as (out,):
        (slope,) = fluid.gradients(L.reduce_sum(out), out.block.var("in0"))
        pooled, slope = map(np.array, exe.run(feed=sample.feed(), fetch_list=[out, slope], return_numpy=False))
    assert pooled.shape == (0, *out.shape[1:])
    np.testing.assert_array_equal(slope, np.zeros_like(IMAGES))


@pytest.mark.parametrize("name", POOLS)
def test_regions_without_area_give_finite_results(name):
    seen = observe(Sample(POOLS[name], IMAGES, ragged(floats([1, 1, 1, 1], [2, 2, 0, 1]), [1, 1])))
    assert "in0@GRAD" in seen
    assert all(np.isfinite(each["values"]).all() for each in seen.values() if "values" in each)


@pytest.mark.parametrize("name", POOLS)
@pytest.mark.parametrize(
    ("regions", "expected"), [(BOXES, "regions has no LoD"), (ragged(BOXES, [2]), "2 images, but regions for 1")]
)
def test_regions_must_tell_their_images(name, regions, expected):
    with pytest.raises(fluid.core.EnforceNotMet, match=expected):
        observe(Sample(POOLS[name], IMAGES, regions))


@pytest.mark.parametrize(
    ("build", "others", "expected"),
    [
        (POOLS["roi_align"], [ragged(BOXES + np.nan, [1, 1])], "NaN"),
        (POOLS["roi_pool"], [ragged(rand(2, 5), [1, 1])], r"need the shape \[n, 4\]"),
        (lambda x, rois, n: L.roi_pool(x, rois, rois_num=n), [BOXES, ints(1, 2)], r"said to have \[1, 2\]"),
        (lambda x, rois: L.psroi_pool(x, rois, 2, 1.0, 2, 2), [BOXES], "need 8 channels, not 4"),
        (lambda x: L.crop(x, [2, 2, 2, 2], [0, 0, 2, 0]), [], "axis 2 has size 3, so 2 cannot be taken from offset 2"),
        (lambda x: L.crop_tensor(x, [2, 2]), [], "needs 4 sizes"),
        (lambda x: L.random_crop(x, [4, 2]), [], "does not fit"),
        (lambda x: L.pixel_shuffle(x, 3), [], "4 channels cannot be divided by 9"),
        (lambda x, scale: L.affine_channel(x, scale, scale), [fixed(rand(3))], "has 4 channels"),
        (lambda x, at: L.deformable_conv(x, at, None, 1, 2, modulated=False), [rand(2, 4, 2, 2)], r"\[-1, 8, 2, 2\]"),
        (lambda x, classes: L.mean_iou(classes, classes, 2), [ints(0, 2)], "from 0 to 1"),
    ],
)
def test_mistakes_are_named(build, others, expected):
    with pytest.raises(fluid.core.EnforceNotMet, match=expected) as caught:
        observe(Sample(build, IMAGES, *others))
    assert "test_vision.py:" in str(caught.value)


def test_synchronized_batch_norm_refuses_several_places(exe):
    x = fluid.data("x", [-1, 2, 1, 1])
    x.stop_gradient = False
    loss = L.mean(synchronized(x))
    fluid.gradients(loss, x)
    program = fluid.CompiledProgram(fluid.default_main_program())
    with pytest.raises(fluid.core.EnforceNotMet, match="sync_batch_norm is not supported"):
        exe.run(program.with_data_parallel(loss.name, places=fluid.cpu_places(2)), {"x": rand(4, 2, 1, 1)}, [loss])


@pytest.mark.parametrize(("padding_mode", "lost"), [("border", np.nan), ("reflection", np.nan), ("reflection", np.inf)])
def test_a_grid_point_that_is_no_number_gives_nan(padding_mode, lost):
    """ATen's gradient would crash on it."""
    x, grid = torch.ones(1, 2, 3, 3, requires_grad=True), torch.tensor([[[[lost, 0], [0, 0]]]])
    out = grid_sampler(x, grid, padding_mode=padding_mode)
    out.sum().backward()
    np.testing.assert_array_equal(out.detach(), [[[[np.nan, 1]]] * 2])
    np.testing.assert_array_equal(x.grad, [[[[0, 0, 0], [0, 1, 0], [0, 0, 0]]] * 2])
