from recorded.harness import Feed, Sample, constant, floats, ints, ragged, rand
from recorded.samples._operators import L, fed_operator, first_order, sizes

IMAGES = rand(2, 2, 4, 5)
# Inside, across the edges, smaller than a pixel and wholly outside. bfloat16 holds these exactly.
BOXES = floats([0.75, 1, 7, 5.25], [-3.5, 2.5, 12.5, 9.25], [4.25, 2.25, 4.5, 2.75], [14, 11, 18, 15])
REGIONS = Feed(BOXES, constant=True, lengths=[[1, 3]])
OFF_PIXELS = BOXES + floats(0.125, 0.25, 0.375, 0.5)  # no edge of a bin is on a pixel, where the slope has a kink
BINS = {"pooled_height": 2, "pooled_width": 3, "spatial_scale": 0.5}

SAMPLES = {
    "roi_pool": first_order(lambda x, rois: L.roi_pool(x, rois, 2, 3, 0.5), IMAGES, REGIONS),
    "roi_pool by offsets": first_order(
        lambda x, rois, ends: L.roi_pool(x, rois, rois_lod=ends), IMAGES, REGIONS, sizes(0, 3, 4, dtype="int64")
    ),
    "roi_pool with places": first_order(
        fed_operator("roi_pool", "X ROIs", "Out Argmax", 2, **BINS), IMAGES, REGIONS, declared=False, grad=False
    ),
    "roi_align": first_order(lambda x, rois: L.roi_align(x, rois, 2, 3, 0.5), IMAGES, REGIONS),
    "roi_align by offsets": first_order(
        lambda x, rois, ends: L.roi_align(x, rois, 2, 1, 0.5, 3, rois_lod=ends),
        IMAGES,
        REGIONS,
        sizes(0, 0, 4, dtype="int64"),
    ),
    # 2.4's gradient takes a small region to be a whole pixel.
    "roi_align aligned": first_order(
        fed_operator("roi_align", "X ROIs RoisNum", aligned=True, **BINS),
        IMAGES,
        constant(BOXES),
        sizes(3, 1),
        release="2.4",
        grad=False,
        smooth=True,
    ),
    "psroi_pool": first_order(lambda x, rois: L.psroi_pool(x, rois, 2, 0.5, 2, 3), rand(2, 12, 3, 4), REGIONS),
    "prroi_pool": Sample(
        lambda x, rois: L.prroi_pool(x, rois, 0.5, 2, 3), IMAGES, ragged(OFF_PIXELS, [1, 3]), tolerance=1e-4
    ),
    "prroi_pool by counts": Sample(
        lambda x, rois, counts: L.prroi_pool(x, rois, 0.5, 2, 2, counts),
        IMAGES,
        OFF_PIXELS,
        ints(3, 1),
        tolerance=1e-4,
    ),
}
