"""What the built-in layers share: a constructor that also takes the form from before 1.7."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, cast

from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.frontend.argument_order import F
from oarlock.frontend.dygraph.layer import Layer


class BuiltIn(Layer):
    """In the scoped form the input's sizes are not arguments, and `_build` gets the first call's inputs."""

    _is_built_in = True

    def _build_once(self, *inputs: Any, **kwargs: Any) -> None:
        if self._scoped:
            self._build(*inputs, **kwargs)

    def _build(self, *inputs: Any, **kwargs: Any) -> None:
        pass

    def _keep_attrs(self, param_attr: Any, bias_attr: Any, act: str | None = None) -> None:
        self._param_attr, self._bias_attr, self._act = param_attr, bias_attr, act

    def _require_weight(self) -> None:
        if self._param_attr is False:
            raise ArgumentError(f"{type(self).__name__} always has a weight, so param_attr cannot be False")


def _starts_with_scope(args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    return bool(args) and isinstance(args[0], str)


def constructor(
    scoped_form: str | None,
    unknown: str = "",
    *,
    current_form: bool = True,
    is_scoped: Callable[[tuple[Any, ...], dict[str, Any]], bool] = _starts_with_scope,
    name: str | None = None,
) -> Callable[[F], F]:
    """Starts the Layer before its `__init__` runs.

    `scoped_form` lists the parameters after `name_scope`, and `unknown` those that `__init__` then gets as None.
    """
    older = ["name_scope", *(scoped_form or "").split()]

    def decorate(init: F) -> F:
        signature = inspect.signature(init)

        @functools.wraps(init)
        def either(self: Layer, *args: Any, **kwargs: Any) -> None:
            scope, kind = name, type(self).__name__
            scoped = scoped_form is not None and ("name_scope" in kwargs or is_scoped(args, kwargs))
            if scoped:
                given = dict(zip(older, args))
                if len(args) > len(older) or any(key in given or key not in older for key in kwargs):
                    raise ArgumentTypeError(f"with a name_scope, {kind} takes ({', '.join(older)})")
                args, kwargs = (), dict.fromkeys(unknown.split()) | given | kwargs
                scope = kwargs.pop("name_scope")
            elif not current_form:
                raise ArgumentTypeError(f"{kind} takes a name_scope first, such as self.full_name()")
            try:
                dtype = signature.bind(self, *args, **kwargs).arguments.get("dtype", "float32")
            except TypeError as error:
                raise ArgumentTypeError(f"{kind}: {error}") from None
            self._start(scope, dtype, scoped)
            init(self, *args, **kwargs)

        if scoped_form is not None:
            vars(either)["__signature__"] = _with_older(signature, older, current_form)
        return cast(F, either)

    return decorate


def _with_older(signature: inspect.Signature, older: list[str], current_form: bool) -> inspect.Signature:
    """What `help` shows: the newest form, and as keywords whatever only the older one has."""
    first, *others = signature.parameters.values()
    if not current_form:
        return signature.replace(parameters=[first, first.replace(name="name_scope"), *others])
    lacking = [name for name in older if name not in signature.parameters]
    keywords = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None) for name in lacking]
    return signature.replace(parameters=[first, *others, *keywords])
