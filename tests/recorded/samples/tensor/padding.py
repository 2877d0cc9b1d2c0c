from recorded.harness import (
    Sample,
    constant,
    rand,
)
from recorded.samples._operators import L, appending, sample_of_2_4, sizes

VOLUME = rand(1, 2, 2, 3, 3)
IMAGE = rand(1, 2, 3, 3)


SAMPLES = {
    "pad_constant_like": Sample(lambda x, y: L.pad_constant_like(x, y, 1.5), constant(rand(3, 2, 3)), rand(2, 2, 1)),
    "pad3d": sample_of_2_4(appending("pad3d", "X", paddings=[1, 0, 0, 1, 1, 0], value=2.0), VOLUME),
    "pad3d_reflect": sample_of_2_4(
        appending("pad3d", "X", paddings=[1, 2, 0, 1, 0, 0], mode="reflect", data_format="NDHWC"), VOLUME
    ),
    "pad3d_circular": sample_of_2_4(appending("pad3d", "X", paddings=[1, 2, 0, 1, 0, 0], mode="circular"), VOLUME),
    "pad": Sample(lambda x: L.pad(x, [0, 1, 2, 0], 0.5), rand(2, 3)),
    **{
        f"pad2d {mode}": Sample(lambda x, m=mode: L.pad2d(x, [1, 0, 2, 1], m, 0.5), IMAGE)
        for mode in ("constant", "reflect", "edge")
    },
    "pad2d NHWC by a tensor": Sample(
        lambda x, pads: L.pad2d(x, pads, "reflect", data_format="NHWC"),
        IMAGE,
        sizes(0, 1, 1, 2),
        grad=False,
        smooth=True,
        declared=False,
    ),
}
