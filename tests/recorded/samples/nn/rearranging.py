from recorded.harness import Sample, rand
from recorded.samples._operators import L

try:
    from oarlock.paddle import nn
except ImportError:
    import paddle

    nn = getattr(paddle, "nn", None)


SAMPLES = {
    "pixel_shuffle": Sample(lambda x: L.pixel_shuffle(x, 2), rand(1, 8, 2, 1)),
    "pixel_shuffle NHWC": Sample(lambda x: nn.PixelShuffle(2, "NHWC")(x), rand(1, 2, 1, 8), release="2.4"),
    "shuffle_channel": Sample(lambda x: L.shuffle_channel(x, 2), rand(1, 4, 1, 2)),
    # Paddle's gradient repeats the shuffle, which undoes it only if there are as many groups as each has channels.
    "shuffle_channel unevenly": Sample(lambda x: L.shuffle_channel(x, 2), rand(1, 6, 1, 2), grad=False, smooth=True),
    "pixel_unshuffle": Sample(lambda x: nn.PixelUnshuffle(2)(x), rand(1, 2, 2, 4), release="2.4"),
    "pixel_unshuffle NHWC": Sample(lambda x: nn.PixelUnshuffle(2, "NHWC")(x), rand(1, 4, 2, 2), release="2.4"),
    "channel_shuffle": Sample(lambda x: nn.ChannelShuffle(2)(x), rand(1, 6, 1, 2), release="2.4"),
    "channel_shuffle NHWC": Sample(lambda x: nn.ChannelShuffle(3, "NHWC")(x), rand(1, 1, 2, 6), release="2.4"),
    "fold": Sample(lambda x: nn.Fold([3, 4], [2, 2], [1, 2], [1, 0], [2, 1])(x), rand(1, 8, 4), release="2.4"),
    "space_to_depth": Sample(lambda x: L.space_to_depth(x, 2), rand(1, 8, 2, 4)),
    "temporal_shift": Sample(lambda x: L.temporal_shift(x, 3, 0.3), rand(6, 5, 1, 1)),
    "temporal_shift NHWC": Sample(
        lambda x: nn.functional.temporal_shift(x, 2, data_format="NHWC"), rand(2, 1, 2, 4), release="2.4"
    ),
    "unfold": Sample(lambda x: L.unfold(x, [2, 3], [2, 1], [1, 0, 0, 2], [1, 2]), rand(1, 2, 3, 4)),
    "Unfold": Sample(lambda x: nn.Unfold(2, 1, [1, 0], 2)(x), rand(1, 1, 2, 4), release="2.4"),
}
