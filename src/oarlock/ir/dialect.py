"""How a release behaves below the API tree, which alone knows the one being emulated."""

from typing import NamedTuple

from oarlock import events

ZERO_DIM_RELEASES = frozenset({"2.6"})


class Dialect(NamedTuple):
    """The defaults are 1.8's."""

    release: str = "1.8"  # the column of `releases.py` that new operators follow
    promotes_integers: bool = False  # to float32, when divided by a number or combined with a Python float
    sums_gradients: bool = False  # of one backward pass after another, instead of keeping the last
    has_tensor_methods: bool = False  # 2.x's tensors, with methods such as `x.mean()`, which `np.mean(x)` would call
    has_tensor_data: bool = False  # `x.data`, which before is an attribute like any that a program may set
    has_views: bool = False  # in dygraph mode `reshape`, `detach` and their kin share memory with their input
    has_strided_views: bool = False  # and so do slices and transposes
    lines_up_batches: bool = True  # in `x + y`, where the first size of y is unknown
    missing_gradient_raises: bool = False
    stops_at_spent_graph: bool = False  # instead of raising, where an earlier backward pass has been
    tensors_are_true: bool = False
    infers_dtypes: bool = False  # `ones` and its kin follow the default dtype, and `arange` its arguments
    eval_sets_is_test: bool = False  # on every operator

    @property
    def has_zero_dim(self) -> bool:
        """Whether a scalar has shape [], as from 2.5 on, instead of [1]."""
        return self.release in ZERO_DIM_RELEASES


_DEFAULT = Dialect()
_current: Dialect | None = None  # until the release is known


def set_dialect(known: Dialect | None) -> None:
    global _current
    _current = known


def dialect() -> Dialect:
    """The emulated release's dialect. If the release is still open, a listener may decide it now."""
    if _current is None:
        for listener in events.dialect_needed:
            listener()
    return _current or _DEFAULT
