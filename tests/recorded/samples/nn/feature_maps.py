from recorded.harness import Sample, rand
from recorded.samples._operators import L, fed_operator

IMAGES = rand(2, 2, 4, 5)
ROWS = rand(3, 4)

SAMPLES = {
    "fsp_matrix": Sample(L.fsp_matrix, rand(2, 2, 2, 3), rand(2, 3, 2, 3)),
    "similarity_focus": Sample(
        lambda x: [L.similarity_focus(x, axis, [0, 1]) for axis in (1, 2, 3)], IMAGES, grad=False
    ),
    "conv_shift": Sample(fed_operator("conv_shift", "X Y"), ROWS, rand(3, 3)),
}
