"""2.x's spelling of dygraph data parallelism."""

from oarlock.paddle.fluid.dygraph import parallel


class DataParallel(parallel.DataParallel):
    """Only 2.x has this name, so `backward` averages the gradients whichever release is emulated."""

    _is_automatic = True
