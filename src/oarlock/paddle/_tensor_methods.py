"""Gives Variables and eager tensors their methods while Paddle 2 is emulated.

In 1.x they must have none: `np.mean(x)` would call `x.mean`. Importing `paddle.tensor` takes time, and the release may
not be known yet, so stand-ins wait on the class until the first use of a method, and then put the real ones there.
"""

from collections.abc import Callable, Mapping

from oarlock import settings
from oarlock.eager.tensor import ParamBase, VarBase
from oarlock.ir.dialect import dialect
from oarlock.ir.variable import Variable

_OPERATORS = ("__and__", "__getitem__", "__invert__", "__matmul__", "__or__", "__setitem__", "__xor__")

_added: dict[str, object] = {}
_release: str | None = ""  # the one that `_added` is for; None while it is open


def follow_release() -> None:
    """Called at the import of `paddle`, and whenever the release changes."""
    global _release
    if (current := settings.current()).release_name == _release:
        return
    _release = current.release_name
    may_have_methods = not current.release_name or current.release.dialect.has_tensor_methods
    is_paddle_2 = bool(current.release_name) and may_have_methods
    VarBase.__name__, ParamBase.__name__ = ("Tensor", "EagerParamBase") if is_paddle_2 else ("VarBase", "ParamBase")
    stand_ins = {name: _stand_in(name) for name in _OPERATORS} | {"__getattr__": _find}
    _replace(stand_ins if may_have_methods else {})


def add_methods() -> None:
    """Replaces the stand-ins with the release's methods, which for 1.x are none."""
    if "__getattr__" not in _added:
        return
    if dialect().has_tensor_methods:
        import oarlock.paddle.signal as signal
        import oarlock.paddle.tensor as functions

        _replace({**functions._METHODS, "istft": signal.istft, "stft": signal.stft})
    else:
        _replace({})


def _replace(methods: Mapping[str, object]) -> None:
    """What Variable defines itself, or a program has put there, stays."""
    for name, method in list(_added.items()):
        if vars(Variable).get(name) is method and name not in methods:
            delattr(Variable, name)
    for name, method in methods.items():
        if vars(Variable).get(name) is _added.get(name):
            setattr(Variable, name, method)
    _added.clear()
    _added.update(methods)


def _find(tensor: Variable, name: str) -> object:
    # Libraries probe for private names, which must not decide the release.
    if not name.startswith("__" if settings.current().release_name else "_"):
        add_methods()
    return object.__getattribute__(tensor, name)


def _stand_in(name: str) -> Callable[..., object]:
    def method(tensor: Variable, *operands: object) -> object:
        add_methods()
        return getattr(Variable, name)(tensor, *operands)

    return method
