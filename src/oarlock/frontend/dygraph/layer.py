"""The base class of dygraph models."""

import functools
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, TypeVar, cast, overload

from oarlock import settings
from oarlock.eager.tensor import ParamBase, VarBase
from oarlock.errors import ArgumentError, ArgumentTypeError, UnsupportedError, warn
from oarlock.frontend import unique_name
from oarlock.frontend.argument_order import F
from oarlock.frontend.default_dtype import get_default_dtype
from oarlock.frontend.dygraph import naming
from oarlock.frontend.dygraph.loading import StateLoader, quoted_names
from oarlock.frontend.dygraph.members import Members
from oarlock.frontend.mode import dygraph_tracer
from oarlock.frontend.parameters.attr import ParamAttr, ParamAttrLike
from oarlock.frontend.parameters.initializers import Initializer
from oarlock.frontend.parameters.object_helper import LayerObjectHelper
from oarlock.ir.aliases import DTypeLike
from oarlock.ir.types import VarType, dtype_name
from oarlock.ir.variable import Parameter, Variable

__all__ = ["Layer"]

Hook = Callable[..., object]
_L = TypeVar("_L", bound="Layer | None")
_P = TypeVar("_P", bound=Parameter | None)


def _positional_order_in_2x(*order: str) -> Callable[[F], F]:
    """When emulating 2.x, binds a method's positional arguments to the parameters in `order`."""

    def decorate(method: F) -> F:
        @functools.wraps(method)
        def reordered(self: "Layer", *args: object, **kwargs: object) -> object:
            if settings.current().release.newer_layers and len(args) <= len(order):
                return method(self, **dict(zip(order, args)), **kwargs)
            return method(self, *args, **kwargs)

        return cast(F, reordered)

    return decorate


def _set_state_dict_in_2x(method: F) -> F:
    """When emulating 2.x, calls `set_state_dict` in place of the method."""

    @functools.wraps(method)
    def load(self: "Layer", *args: object, **kwargs: object) -> object:
        if "include_sublayers" in kwargs or not settings.current().release.newer_layers:
            return method(self, *args, **kwargs)
        newer: Callable[..., object] = Members.set_state_dict
        return newer(self, *args, *([kwargs.pop("stat_dict")] if "stat_dict" in kwargs else ()), **kwargs)

    return cast(F, load)


class HookRemoveHelper:
    """The handle of a registered hook."""

    def __init__(self, hooks: dict["HookRemoveHelper", Any], hook: Hook) -> None:
        self._hooks, self._hook_id = hooks, self
        hooks[self] = hook

    def remove(self) -> None:
        self._hooks.pop(self, None)


class Layer(Members):
    """The base class of dygraph models.

    A subclass defines `forward`. Parameters and layers that are assigned to its attributes are registered
    automatically.
    """

    _older_names: ClassVar[Mapping[str, str]] = {}  # the names that earlier releases gave a built-in layer's parameters
    _is_built_in = False

    def __init__(self, name_scope: str | None = None, dtype: DTypeLike = VarType.FP32) -> None:
        self._set_up_layer(name_scope, dtype, name_scope is not None and naming.is_scoped())

    def _set_up_layer(self, name_scope: str | None, dtype: DTypeLike, scoped: bool) -> None:
        """Sets up the layer. `scoped` selects the behaviour from before 1.7, when layers took a `name_scope`."""
        self._parameters = OrderedDict()
        self._sub_layers = OrderedDict()
        self._buffer_is_saved = {}
        self._forward_pre_hooks: dict[HookRemoveHelper, Hook] = OrderedDict()
        self._forward_post_hooks: dict[HookRemoveHelper, Hook] = OrderedDict()
        self._state_dict_hooks = {}
        self._pending_load: tuple[StateLoader, str] | None = None  # for parameters that the first call creates
        if isinstance(dtype, VarType) and settings.current().release.newer_layers:
            dtype = dtype_name(dtype)
        self._dtype, self._built, self.training = dtype, False, True
        self._set_name(naming.name_for(self, name_scope, scoped), scoped)

    def _set_name(self, name: str, scoped: bool) -> None:
        self._full_name, self._scoped, self._helper = name, scoped, LayerObjectHelper(name)

    def full_name(self) -> str:
        return self._full_name

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        raise UnsupportedError(f"{type(self).__name__} must define forward")

    def backward(self, *inputs: object) -> None:
        raise ArgumentError("a layer has no backward; call it on the loss")

    def _build_once(self, *args: Any, **kwargs: Any) -> None:
        """Called with the first call's arguments, to create the parameters whose sizes depend on them."""

    def __call__(self, *inputs: object, **kwargs: object) -> Any:
        if self._built and not (self._forward_pre_hooks or self._forward_post_hooks):
            return self.forward(*inputs, **kwargs)
        for hook in list(self._forward_pre_hooks.values()):
            if (replaced := hook(self, inputs)) is not None:
                inputs = replaced if isinstance(replaced, tuple) else (replaced,)
        if not self._built:
            self._build_once(*inputs, **kwargs)
            self._built = True
            if after_build := vars(self).pop("_after_build", None):
                after_build()
        outputs = self.forward(*inputs, **kwargs)
        if self._pending_load:
            (loader, prefix), self._pending_load = self._pending_load, None
            if not prefix:
                loader.require_used(self)
        for hook in list(self._forward_post_hooks.values()):
            if (replaced := hook(self, inputs, outputs)) is not None:
                outputs = replaced
        return outputs

    def register_forward_pre_hook(self, hook: Hook) -> HookRemoveHelper:
        """Registers `hook(layer, inputs)` to run before `forward`. It may return replacement inputs."""
        return HookRemoveHelper(self._forward_pre_hooks, hook)

    def register_forward_post_hook(self, hook: Hook) -> HookRemoveHelper:
        """Registers `hook(layer, inputs, outputs)` to run after `forward`. It may return replacement outputs."""
        return HookRemoveHelper(self._forward_post_hooks, hook)

    def register_state_dict_hook(self, hook: Hook) -> HookRemoveHelper:
        """Registers `hook(state_dict)` to run at the end of `state_dict`. It may return a replacement."""
        return HookRemoveHelper(self._state_dict_hooks, hook)

    def train(self) -> None:
        """Switches the layer and its sublayers to training mode."""
        self._switch_mode(True)

    def eval(self) -> None:
        """Switches to evaluation mode. In 1.x this also turns gradients off for all layers, until one calls `train`."""
        self._switch_mode(False)

    def _switch_mode(self, training: bool) -> None:
        release = settings.current().release
        if tracer := dygraph_tracer():
            if release.eval_stops_gradients:
                tracer.training = training
            else:
                tracer.evaluating = not training
        if not self._scoped or isinstance(self.training, bool):
            self.training = training
        for _, layer in self._children():
            if self._scoped or release.newer_layers:  # only 1.7 and 1.8 call a sublayer's own `train` and `eval`
                layer._switch_mode(training)
            else:
                layer.train() if training else layer.eval()

    @overload
    def create_parameter(
        self,
        shape: Sequence[int],
        attr: ParamAttrLike = None,
        dtype: DTypeLike | None = None,
        is_bias: bool = False,
        default_initializer: Initializer | None = None,
    ) -> ParamBase: ...

    @overload
    def create_parameter(
        self,
        attr: ParamAttrLike,
        shape: Sequence[int],
        dtype: DTypeLike | None = None,
        is_bias: bool = False,
        default_initializer: Initializer | None = None,
    ) -> ParamBase: ...

    def create_parameter(self, *args: Any, **kwargs: Any) -> Parameter:
        """Creates a parameter, or returns None if `attr` is False.

        It takes `shape, attr, dtype, is_bias, default_initializer`, or with `attr` first, as before 1.7.
        """
        if (
            args
            and not isinstance(args[0], (list, tuple))
            and not _is_shape(args[0])
            and (len(args) > 1 or "shape" in kwargs)
        ):
            attr, *rest = args
            args, kwargs = ((rest[0], attr, *rest[1:]), kwargs) if rest else ((), {"attr": attr, **kwargs})
        return self._make_layer_parameter(*args, **kwargs)

    def _make_layer_parameter(
        self,
        shape: Sequence[int],
        attr: ParamAttrLike = None,
        dtype: DTypeLike | None = None,
        is_bias: bool = False,
        default_initializer: Initializer | None = None,
    ) -> Parameter:
        if not _is_shape(shape):
            raise ArgumentTypeError(
                f"{self._full_name}: a parameter's shape must be a list of sizes, but got {shape!r}"
            )
        attr = ParamAttr._to_attr(None if attr == "" else attr)
        if self._scoped and isinstance(attr, ParamAttr) and attr.name:
            # Paddle changed the attr in place, so a reused one gains a prefix each time. Checkpoints have those names.
            attr.name = f"{self._full_name}.{attr.name}"
        dtype = get_default_dtype() if dtype is None else dtype
        return self._helper.create_parameter(attr, shape, dtype, is_bias, default_initializer)

    def create_variable(
        self,
        name: str | None = None,
        persistable: bool | None = None,
        dtype: DTypeLike | None = None,
        type: VarType = VarType.LOD_TENSOR,
    ) -> Variable:
        name = f"{self._full_name}.{name}" if name else unique_name.generate(f"{self._full_name}._generated_var")
        return self._helper.create_variable(name=name, persistable=persistable, dtype=dtype, type=type)

    def create_tensor(
        self, name: str | None = None, persistable: bool | None = None, dtype: DTypeLike | None = None
    ) -> Variable:
        return self.create_variable(name, persistable, dtype)

    def add_parameter(self, name: str, parameter: _P) -> _P:
        if not isinstance(parameter, Parameter | None):
            raise ArgumentTypeError(f"'{name}' must be a parameter or None, but got {type(parameter).__name__}")
        if self._pending_load and parameter is not None:
            loader, prefix = self._pending_load
            loader.load({prefix + name: parameter}, is_whole=False)
        self._parameters[name] = parameter
        return parameter

    def add_sublayer(self, name: str, sublayer: _L) -> _L:
        if not isinstance(sublayer, Layer | None):
            raise ArgumentTypeError(f"'{name}' must be a Layer or None, but got {type(sublayer).__name__}")
        self._sub_layers[name] = sublayer
        return sublayer

    def __getattr__(self, name: str) -> Any:
        own = self.__dict__
        if "_sub_layers" in own:
            if name in own["_sub_layers"]:
                return own["_sub_layers"][name]
            if name in own["_parameters"]:
                return own["_parameters"][name]
            if name in self._older_names:
                return getattr(self, self._older_names[name])
        elif name in ("_built", "_parameters", "_sub_layers", "_helper", "_full_name", "_scoped", "_pending_load"):
            raise AttributeError(self._missing_init_message())
        return object.__getattribute__(self, name)  # raises, with the cause if a property failed

    def __setattr__(self, name: str, value: Any) -> None:
        own, name = self.__dict__, self._older_names.get(name, name)
        parameters, layers = own.get("_parameters", {}), own.get("_sub_layers", {})
        if isinstance(getattr(type(self), name, None), property):
            object.__setattr__(self, name, value)
            if not isinstance(value, (Parameter, Layer)):
                # Paddle runs the setter twice, so the layers that one builds have the second names and random draws.
                object.__setattr__(self, name, value)
                return
        if isinstance(value, (Parameter, Layer)):
            if "_sub_layers" not in own:
                raise ArgumentError(self._missing_init_message())
            if isinstance(value, Layer):
                self.add_sublayer(name, value)
                parameters.pop(name, None)
            else:
                self.add_parameter(name, value)
                layers.pop(name, None)
            own.pop(name, None)
        elif (name in parameters or name in layers) and (value is None or not self._scoped):
            (self.add_parameter if name in parameters else self.add_sublayer)(name, value)
        else:
            object.__setattr__(self, name, value)

    def __delattr__(self, name: str) -> None:
        for members in (self._parameters, self._sub_layers):
            if name in members:
                del members[name]
                return
        object.__delattr__(self, name)
        self._buffer_is_saved.pop(name, None)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *filter(str.isidentifier, map(str, [*self._parameters, *self._sub_layers]))]

    def _missing_init_message(self) -> str:
        return f"{type(self).__name__}.__init__ must call super().__init__() first"

    def _children(self) -> Iterator[tuple[str, "Layer"]]:
        return ((name, layer) for name, layer in self._sub_layers.items() if layer is not None)

    def _own_parameters(self) -> Iterator[tuple[str, ParamBase]]:
        return ((name, parameter) for name, parameter in self._parameters.items() if parameter is not None)

    def _walk(self, prefix: str = "", deep: bool = True) -> Iterator[tuple[str, "Layer"]]:
        """Yields this layer and its descendants, each with its prefix in the state dict. A shared layer is repeated."""
        yield prefix, self
        for name, layer in self._children() if deep else ():
            yield from layer._walk(f"{prefix}{name}.")

    @_positional_order_in_2x("prefix", "include_self", "layers_set")
    def named_sublayers(
        self,
        prefix: str = "",
        include_sublayers: bool = True,
        include_self: bool = False,
        layers_set: set["Layer"] | None = None,
    ) -> Iterator[tuple[str, "Layer"]]:
        seen = set() if layers_set is None else layers_set
        for path, layer in self._walk(prefix and f"{prefix}.", include_sublayers):
            if layer not in seen and (include_self or layer is not self):
                seen.add(layer)
                yield path[:-1], layer

    def named_parameters(self, prefix: str = "", include_sublayers: bool = True) -> Iterator[tuple[str, ParamBase]]:
        seen = set()
        for path, parameter in self._by_path(prefix and f"{prefix}.", include_sublayers):
            if id(parameter) not in seen:
                seen.add(id(parameter))
                yield path, parameter

    def _by_path(self, prefix: str, deep: bool) -> Iterator[tuple[str, ParamBase]]:
        for path, layer in self._walk(prefix, deep):
            for name, parameter in layer._own_parameters():
                yield path + name, parameter

    def parameters(self, include_sublayers: bool = True) -> list[ParamBase]:
        """Returns the parameters. Before 1.7, a shared one is listed once for each layer that has it."""
        found = (self._by_path if self._scoped else self.named_parameters)("", include_sublayers)
        return [parameter for _, parameter in found]

    @_positional_order_in_2x("include_self")
    def sublayers(self, include_sublayers: bool = True, include_self: bool = False) -> list["Layer"]:
        if not self._scoped:
            found = self.named_sublayers(include_sublayers=include_sublayers, include_self=include_self)
            return [layer for _, layer in found]
        children = [layer for _, layer in self._children()]
        return children + [layer for child in children if include_sublayers for layer in child.sublayers()]

    def clear_gradients(self) -> None:
        for parameter in self._parameters.values():
            if parameter is not None and parameter.trainable:
                parameter.clear_gradient()
        for layer in self._sub_layers.values():
            if layer is not None:
                Layer.clear_gradients(layer)

    def state_dict(
        self,
        destination: dict[str, VarBase] | None = None,
        include_sublayers: bool = True,
        structured_name_prefix: str = "",
        use_hook: bool = True,
    ) -> dict[str, VarBase]:
        """Returns the parameters and buffers by attribute path, such as `fc.weight`, or before 1.7 by name."""
        if settings.current().release.newer_layers:  # which never calls a sublayer's own `state_dict`
            return self._state_dict_impl(destination, include_sublayers, structured_name_prefix, False, use_hook)
        state = OrderedDict() if destination is None else destination
        for name, parameter in self._own_parameters():
            state[parameter.name if self._scoped else structured_name_prefix + name] = parameter
        state.update((structured_name_prefix + name, buffer) for name, buffer in self._own_buffers(saved_only=True))
        for name, layer in self._children() if include_sublayers else ():
            prefix = () if self._scoped else (f"{structured_name_prefix}{name}.",)
            state.update(layer.state_dict(state, True, *prefix))
        return state

    @_set_state_dict_in_2x
    def set_dict(
        self, stat_dict: Mapping[str, object], include_sublayers: bool = True, use_structured_name: bool = True
    ) -> None:
        """Loads a state dict, whose keys are attribute paths or parameter names.

        Parameters that the first call has yet to create get their values when it does.
        """
        self._load_with(
            StateLoader(stat_dict, use_structured_name and not self._scoped, False, set()), include_sublayers
        )

    @_set_state_dict_in_2x
    def load_dict(
        self, stat_dict: Mapping[str, object], include_sublayers: bool = True, use_structured_name: bool = True
    ) -> None:
        """Like `set_dict`, but a layer with a `name_scope` only warns about missing parameters, as in 1.5."""
        self._load_with(
            StateLoader(stat_dict, use_structured_name and not self._scoped, self._scoped, set()), include_sublayers
        )

    def _load_with(self, loader: StateLoader, include_sublayers: bool) -> None:
        if not isinstance(loader.values, Mapping):
            advice = ["load_dygraph returns two dicts; pass the first."] if isinstance(loader.values, tuple) else []
            raise ArgumentTypeError(f"expected a state dict, but got {type(loader.values).__name__}", *advice)
        deep = include_sublayers or not self._scoped  # 1.8 loads the sublayers whatever it is told
        buffers = {path + name: each for path, layer in self._walk("", deep) for name, each in layer._own_buffers(True)}
        loader.load(dict(self._by_path("", deep)) | buffers, is_whole=True)
        waiting = [(prefix, layer) for prefix, layer in self._walk("", deep) if layer._may_make_parameters()]
        later = loader._replace(values=dict(loader.values))
        for prefix, layer in waiting:
            layer._pending_load = later, prefix
        if not waiting:
            loader.require_used(self)
        if not (waiting or self._scoped) and (unused := [key for key in loader.values if key not in loader.used]):
            warn(f"{self._full_name} has no parameter for {quoted_names(unused)}")

    def _may_make_parameters(self) -> bool:
        builds = type(self)._build_once is not Layer._build_once and not self._is_built_in
        return not self._built and (self._scoped or builds)


def _is_shape(given: Any) -> bool:
    return hasattr(given, "__len__") and not isinstance(given, str) and all(hasattr(n, "__index__") for n in given)
