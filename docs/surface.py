"""The lines of surface.txt: how to write them from the code, and whether the code still honours one.

paddle.fluid.io                                    a name that exists
paddle.fluid.layers.relu(x, name=None)             and takes these arguments; `...` is a default that is no literal
oarlock.errors.FeedError extends ValueError        and is that class, or derives from it
oarlock run --as VALUE                             an option, here with a value
oarlock export MODEL OUT                           a command's arguments
"""

import ast
import builtins
import enum
import functools
import importlib
import inspect
from inspect import Parameter

import click

from oarlock.cli import commands

POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


class Source(str):
    __repr__ = str.__str__


def signature(value):
    """Without annotations. None if it is not a function or class of ours."""
    if not callable(value) or isinstance(value, enum.EnumMeta):
        return None
    if inspect.isclass(value) and not (_is_ours(value.__init__) or any(map(_has_own_new, value.__mro__))):
        return None
    try:
        found = inspect.signature(value).parameters.values()
    except ValueError:
        return None
    return inspect.Signature([each.replace(annotation=each.empty, default=_literal(each.default)) for each in found])


def _literal(default):
    if default is ...:
        return Source("...")
    try:
        ast.literal_eval(repr(default))
    except (ValueError, SyntaxError):
        return default if default is Parameter.empty else Source("...")
    return Source(repr(default))


def _is_ours(value):
    return str(getattr(value, "__module__", "")).startswith("oarlock")


def _has_own_new(kind):
    return _is_ours(kind) and "__new__" in vars(kind)


def lines_of(names):
    """`names` maps dotted names to values. A class's members are listed once, and the others extend it."""
    first = {}
    for name, value in names.items():
        if inspect.isclass(value):
            first.setdefault(value, name)
    for name, value in names.items():
        yield f"{name}{signature(value) or ''}"
        if not (inspect.isclass(value) and _is_ours(value)):
            continue
        if first[value] != name:
            yield f"{name} extends {first[value]}"
            continue
        listed = [each for each in value.__mro__[1:] if each in first and _is_ours(each)]
        errors = [each for each in value.__bases__ if each.__module__ == "builtins" and issubclass(each, Exception)]
        yield from (f"{name} extends {first.get(each, each.__name__)}" for each in [*listed[:1], *errors])
        inherited = listed[0].__mro__ if listed else ()
        for kind in filter(_is_ours, value.__mro__):
            for member in () if kind in inherited else [*vars(kind), *getattr(kind, "__members__", ())]:
                if _is_public_member(value, member):
                    yield f"{name}.{member}{signature(getattr(value, member)) or ''}"


def _is_public_member(kind, name):
    """A method, a property or a constant. Other data on a class is there for its subclasses."""
    if name != "__call__" and (name.startswith("_") or not hasattr(kind, name)):
        return False
    member = getattr(kind, name)
    return callable(member) or inspect.isdatadescriptor(member) or name[0].isupper()


def command_lines():
    for name, command in commands.commands.items():
        arguments = [each for each in command.params if isinstance(each, click.Argument)]
        yield " ".join(["oarlock", name, *(each.name.upper() for each in arguments)])
        for option in (each for each in command.params if isinstance(each, click.Option)):
            for flag in [*option.opts, *option.secondary_opts]:
                values = [""] if option.is_flag else getattr(option.type, "choices", ["VALUE"])
                yield from (f"oarlock {name} {flag} {value}".strip() for value in values)


def broken(lines):
    """Those of the lines that the code no longer honours."""
    of_commands = set(command_lines())
    return [line for line in lines if not (line in of_commands if line.startswith("oarlock ") else _holds(line))]


def _holds(line):
    name, bracket, parameters = line.partition("(")
    name, _, base = name.partition(" extends ")
    try:
        value = resolve(name)
        if base:
            return inspect.isclass(value) and issubclass(value, vars(builtins).get(base) or resolve(base))
    except (AttributeError, ImportError):
        return False
    now = signature(value)
    return not bracket or (now is not None and (str(now) == f"({parameters}" or accepts(now, f"({parameters}")))


@functools.cache
def resolve(name):
    owner, _, last = name.rpartition(".")
    if owner and hasattr(resolve(owner), last):
        return getattr(resolve(owner), last)
    if owner == "paddle.Tensor" and last in tensor_methods():
        return None
    if owner.endswith(f".{last}") and inspect.isfunction(resolve(owner)):  # it hides the module that defines it
        return getattr(importlib.import_module(f"oarlock.{owner}"), last)
    return importlib.import_module(name if name.startswith("oarlock") else f"oarlock.{name}")


def tensor_methods():
    """Those that a tensor has only as 2.4."""
    return importlib.import_module("oarlock.paddle.tensor")._METHODS


def accepts(now, pinned):
    """Whether every call that fitted the `pinned` text means the same with the signature `now`."""
    old, new = signature(eval(f"lambda {pinned[1:-1]}: None", {})).parameters, now.parameters
    for position, each in enumerate(old.values()):
        if each.kind in VARIADIC:
            if not any(other.kind == each.kind for other in new.values()):
                return False
            continue
        other = new.get(each.name)
        if other is None or other.kind not in (each.kind, Parameter.POSITIONAL_OR_KEYWORD):
            return False
        if each.kind in POSITIONAL and list(new).index(each.name) != position:
            return False
        if each.default not in (each.empty, other.default):
            return False
    return all(each.name in old or each.kind in VARIADIC or each.default is not each.empty for each in new.values())
