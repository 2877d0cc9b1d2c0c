from recorded.harness import Sample, constant, fixed, floats, fluid, ints, ragged, rand
from recorded.samples._operators import L, with_by_product

LABELS = ints([2], [0], [2])
D = fluid.dygraph


def centers(alpha, update=True):
    def build(x, label, *rate):
        return L.center_loss(x, label, 4, *rate or [alpha], fluid.initializer.Normal(seed=3), update)

    return build


SAMPLES = {
    "center_loss": Sample(centers(0.5, update=False), ragged(rand(3, 2), [2, 1]), LABELS),
    "center_loss moving": Sample(centers(0.5), rand(3, 2), LABELS, steps=3),
    "center_loss at a fed rate": Sample(centers(None), rand(3, 2), LABELS, constant(floats(0.3)), steps=2),
    "squared_l2_distance": Sample(with_by_product("squared_l2_distance", "sub_result"), rand(3, 2), rand(3, 2, salt=1)),
    "squared_l2_distance from a row": Sample(
        with_by_product("squared_l2_distance", "sub_result"), rand(3, 2, 2), fixed(rand(1, 2, 2))
    ),
    "MSELoss": Sample(lambda x, y: D.MSELoss("sum")(x, y), rand(2, 3), rand(2, 3, salt=1)),
    "L1Loss": Sample(lambda x, y: D.L1Loss()(x, y), rand(2, 3), rand(2, 3, salt=1)),
}
