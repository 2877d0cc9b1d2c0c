from recorded import harness
from recorded.harness import (
    Feed,
    Sample,
    fixed,
    floats,
    ints,
    rand,
)
from recorded.samples._operators import L, appending, sample_of_2_4

IMAGE, VOLUME = rand(1, 2, 3, 4), rand(1, 1, 2, 3, 2)
GRAY = rand(1, 1, 3, 4)
SMALL_VOLUME = rand(1, 2, 2, 3, 3)


def resized(layer, image, *args, **options):
    return Sample(lambda x: layer(x, *args, **options), image)


def priors(layer, *args, **options):
    return Sample(lambda x, image: layer(x, image, *args, **options), rand(1, 1, 2, 3), rand(1, 1, 20, 33), grad=False)


def sizes(*values):
    return fixed(ints(*values, dtype="int32"))


def bicubic(**options):
    return Sample(lambda x: L.interpolate(x, resample="BICUBIC", **options), GRAY)


def resize(method, x, *others, slots="X", **attrs):
    attrs = {"interp_method": method, "align_corners": False, "align_mode": 0, **attrs}
    return sample_of_2_4(appending(f"{method}_interp_v2", slots, **attrs), x, *others, declared=not others)


SAMPLES = {
    "bilinear": resized(L.resize_bilinear, IMAGE, [5, 3]),
    "bilinear by edges": resized(L.resize_bilinear, IMAGE, scale=1.7, align_corners=False),
    "bilinear by centres": resized(L.resize_bilinear, IMAGE, [1, 7], align_corners=False, align_mode=0),
    "bilinear NHWC": resized(L.resize_bilinear, IMAGE, [3, 2], data_format="NHWC"),
    "bilinear to a tensor's size": Sample(L.resize_bilinear, IMAGE, sizes(2, 5)),
    "bilinear with one size a tensor": Sample(lambda x, n: L.resize_bilinear(x, [2, n]), IMAGE, sizes(5)),
    "nearest": resized(L.resize_nearest, IMAGE, [5, 7]),
    "nearest by edges": resized(L.resize_nearest, IMAGE, [7, 3], align_corners=False),
    "nearest by a tensor": Sample(
        lambda x, scale: L.resize_nearest(x, scale=scale), IMAGE, Feed(floats(2), fixed=True, constant=True)
    ),
    "trilinear": resized(L.resize_trilinear, VOLUME, [3, 2, 4]),
    "trilinear by centres": resized(L.resize_trilinear, VOLUME, scale=2, align_corners=False, align_mode=0),
    "trilinear NDHWC": resized(L.resize_trilinear, VOLUME, [2, 3, 2], data_format="NDHWC"),
    "image_resize_short": resized(L.image_resize_short, IMAGE, 5),
    "prior_box": priors(L.prior_box, [4.0, 9.0], [8.0, 30.0], [2.0, 1.0, 0.5], flip=True, clip=True),
    "prior_box with squares first": priors(
        L.prior_box, [4.0], [8.0], [3.0], steps=[5, 7], offset=0.3, min_max_aspect_ratios_order=True
    ),
    "density_prior_box": priors(L.density_prior_box, [3, 1], [4.0, 25.0], [1.0, 2.0]),
    "density_prior_box flat": priors(
        L.density_prior_box, [2], [6.0], [0.5], clip=True, steps=[20, 9], flatten_to_2d=True
    ),
    "interpolate": Sample(lambda x: L.interpolate(x, [2, 5]), GRAY),
    "bicubic": bicubic(out_shape=[4, 3]),
    "bicubic between centres": bicubic(scale=1.5, align_corners=False),
    "nearest_v2": resize("nearest", IMAGE, scale=[1.5, 0.7]),
    "nearest_v2_corners": resize("nearest", SMALL_VOLUME, out_d=3, out_h=2, out_w=4, align_corners=True),
    "linear_v2": resize("linear", rand(1, 4, 2), out_w=7, data_layout="NHWC"),
    "bilinear_v2": resize("bilinear", IMAGE, scale=[1.5, 1.6]),
    "bilinear_v2_edges": resize("bilinear", IMAGE, fixed(ints(4, 3, dtype="int32")), slots="X OutSize", align_mode=1),
    "bilinear_v2_factor": resize("bilinear", IMAGE, harness.Feed(floats(1.5), True, True), slots="X Scale"),
    "trilinear_v2": resize("trilinear", SMALL_VOLUME, out_d=3, out_h=2, out_w=4, align_corners=True),
    "bicubic_v2": resize("bicubic", IMAGE, out_h=5, out_w=3),
}
