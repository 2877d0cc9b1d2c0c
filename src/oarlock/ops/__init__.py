"""One definition for each operator, a module for each family. Importing this package registers them all."""

from oarlock.ops import (  # noqa: F401
    activation,
    control_flow,
    convolution,
    creation,
    elementwise,
    embedding,
    gather,
    logic,
    loss,
    matrix,
    normalization,
    optimizer,
    pooling,
    random,
    ranking,
    reduction,
    reshape,
    slicing,
)
