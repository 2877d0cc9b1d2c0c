from recorded.harness import (
    Feed,
    Sample,
    fixed,
    fluid,
    ids,
    ints,
    ragged,
    rand,
)
from recorded.samples._operators import (
    L,
    P,
    constant_weights,
    fed_operator,
    function_sample,
    sample_of_2_4,
)

IDS = ints([1], [4], [1], [0], [5])
A = fixed(rand(2, 3))
BATCH_A = rand(2, 3)
B = rand(2, 3, salt=1)
static = getattr(P, "static", None)


def shared_weights(x):
    return L.fc(L.fc(x, 3, param_attr="shared", act="tanh"), 3, param_attr="shared", bias_attr=False, name="second")


def matmul(**options):
    return lambda x, y: L.matmul(x, y, **options)


def product(x, y, grad=True, **attrs):
    """2.4 fails in the gradients of some of these, so finite differences check them."""
    return sample_of_2_4(fed_operator("matmul_v2", "X Y", **attrs), fixed(x), fixed(y), grad=grad, smooth=True)


def linear(x):
    weight = static.create_parameter([4, 2], x.dtype, attr=constant_weights())
    return L.relu(fed_operator("matmul_v2", "X Y")(x, weight)[0] + static.create_parameter([2], x.dtype, is_bias=True))


SAMPLES = {
    **{
        f"fc {act}": Sample(lambda x, a=act: L.fc(x, 3, act=a), rand(4, 5))
        for act in (None, "relu", "tanh", "sigmoid", "softmax", "gelu")
    },
    "fc flattens": Sample(lambda x: L.fc(x, 2, act="relu", bias_attr=False), rand(2, 3, 2)),
    "fc on the last axis": Sample(lambda x: L.fc(x, 2, num_flatten_dims=2, act="tanh"), rand(2, 3, 4)),
    "fc of several inputs": Sample(lambda x, y: L.fc([x, y], 2, act="tanh"), rand(2, 3), rand(2, 4)),
    "fc with shared weights": Sample(shared_weights, rand(2, 3)),
    "fc with LoD": Sample(lambda x: L.fc(x, 2, act="relu"), Feed(rand(4, 3), lengths=[[1, 2], [1, 0, 3]])),
    "fc float64": Sample(lambda x: L.fc(x, 2), rand(2, 3).astype("float64")),
    "mul": Sample(L.mul, rand(2, 3), fixed(rand(3, 4))),
    "mul flattens": Sample(lambda x, y: L.mul(x, y, 2, 2), rand(2, 2, 6), fixed(rand(2, 3, 2, 2))),
    "matmul": Sample(L.matmul, rand(2, 3), fixed(rand(3, 4))),
    "matmul transposed": Sample(matmul(transpose_x=True, transpose_y=True, alpha=0.5), fixed(rand(3, 2)), rand(4, 3)),
    "matmul batched": Sample(matmul(transpose_y=True), rand(2, 2, 3, 4), rand(2, 2, 2, 4)),
    "matmul batched transposed": Sample(matmul(transpose_x=True), rand(2, 4, 3), rand(2, 4, 2)),
    "matmul batch by matrix": Sample(L.matmul, rand(2, 3, 4), fixed(rand(4, 2))),
    "matmul batch by transposed matrix": Sample(matmul(transpose_y=True), rand(2, 3, 4), fixed(rand(2, 4))),
    "matmul matrix by batch": Sample(L.matmul, fixed(rand(3, 4)), rand(2, 4, 2)),
    "matmul batch by vector": Sample(L.matmul, rand(2, 3, 4), fixed(rand(4))),
    "matmul vector by matrix": Sample(L.matmul, fixed(rand(3)), fixed(rand(3, 4))),
    "matmul dot": Sample(L.matmul, fixed(rand(3)), fixed(rand(3, salt=1))),
    "matmul outer": Sample(matmul(transpose_x=True, transpose_y=True), fixed(rand(3)), fixed(rand(2))),
    "cos_sim": Sample(L.cos_sim, rand(3, 4), rand(3, 4, salt=1)),
    "cos_sim with one row": Sample(L.cos_sim, rand(3, 4), fixed(rand(1, 4))),
    "embedding": Sample(lambda x: L.embedding(x, [6, 3]), Feed(IDS, lengths=[[2, 3]])),
    "embedding padding": Sample(lambda x: L.embedding(x, [6, 3], padding_idx=-5), IDS),
    "embedding batched": Sample(lambda x: L.embedding(x, [6, 2]), ids(2, 3, 1, below=6)),
    "embedding appends an axis": Sample(lambda x: fluid.embedding(x, [6, 2], padding_idx=0), IDS),
    "one_hot": Sample(lambda x: L.one_hot(x, 6), IDS),
    "one_hot out of range": Sample(lambda x: L.one_hot(x, 3, allow_out_of_range=True), IDS),
    "one_hot with a tensor for depth": Sample(L.one_hot, IDS, fixed(ints(6, dtype="int32"))),
    "one_hot appends an axis": Sample(lambda x: fluid.one_hot(x, 6), IDS),
    "glu": Sample(fluid.nets.glu, rand(2, 6)),
    "addmm": Sample(lambda c, x, y: L.addmm(c, x, y, 0.5, 2.0), fixed(rand(2, 2)), A, fixed(rand(3, 2))),
    "addmm broadcast": Sample(
        lambda *xs: L.addmm(*xs), fixed(rand(1, 2)), A, fixed(rand(3, 2)), grad=False, smooth=True
    ),
    "bmm": Sample(lambda *xs: L.bmm(*xs), ragged(rand(2, 1, 3), [2]), rand(2, 3, 2)),
    "einsum": function_sample(lambda x, y: P.einsum("ij,kj->ik", x, y), fixed(BATCH_A), fixed(B)),
    "bmm 2.4": function_sample(P.bmm, rand(2, 1, 3), rand(2, 3, 2)),
    "mv": function_sample(P.mv, BATCH_A, fixed(rand(3))),
    "addmm 2.4": function_sample(
        lambda c, x, y: P.addmm(c, x, y, 0.5, 2.0), fixed(rand(2, 2)), fixed(BATCH_A), fixed(rand(3, 2))
    ),
    "matmul_v2": product(rand(2, 3), rand(3, 4)),
    "matmul_v2 transposed": product(rand(3, 2), rand(4, 3), trans_x=True, trans_y=True),
    "matmul_v2 broadcasts": product(rand(2, 3, 2, 3), rand(3, 2, 3), grad=False, trans_y=True),
    "matmul_v2 dot": product(rand(3), rand(3, salt=1), trans_x=True, trans_y=True),
    "matmul_v2 vector by batch": product(rand(3), rand(2, 3, 2), grad=False, trans_x=True),
    "matmul_v2 batch by vector": product(rand(2, 3, 2), rand(3), grad=False, trans_x=True, trans_y=True),
    "matmul_v2 float64": product(rand(2, 3).astype("float64"), rand(3, 1).astype("float64")),
    "matmul_v2 as a linear layer": sample_of_2_4(linear, rand(2, 3, 4)),
    "bilinear_tensor_product": Sample(lambda x, y: L.bilinear_tensor_product(x, y, 2, "tanh"), rand(3, 4), rand(3, 2)),
    "bilinear_tensor_product with no bias": Sample(
        lambda x, y: L.bilinear_tensor_product(x, y, 3, bias_attr=False), rand(2, 2), rand(2, 3)
    ),
}
