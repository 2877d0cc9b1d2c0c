"""Watches which Python code a call runs, through the interpreter's profiling hook."""

import contextlib
import dis
import functools
import gc
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from oarlock.eager import watch
from oarlock.eager.capture import purity
from oarlock.eager.capture.purity import Owner
from oarlock.eager.capture.reach import Reach
from oarlock.errors import Site

_NAMING = frozenset({*dis.hasname, *dis.hasfree, dis.opmap["LOAD_DEREF"]})  # Python 3.14 leaves that out of hasfree
_GLOBAL = frozenset({"DELETE_GLOBAL", "LOAD_GLOBAL", "LOAD_NAME", "STORE_GLOBAL"})
# With these, code can reach an attribute without naming it.
_REFLECTIVE = frozenset(
    {
        "__dict__",
        "__getattribute__",
        "attrgetter",
        "delattr",
        "dir",
        "getattr",
        "hasattr",
        "methodcaller",
        "setattr",
        "vars",
    }
)


class _Mentions(NamedTuple):
    attributes: frozenset[str]
    globals: frozenset[str]
    imports: frozenset[str]
    lines: dict[str, int]  # where each name is first assigned, or else first mentioned


@functools.lru_cache(maxsize=4096)
def _mentions(code: types.CodeType) -> _Mentions:
    named = [each for each in dis.get_instructions(code) if each.opcode in _NAMING]
    global_names = frozenset(each.argval for each in named if each.opname in _GLOBAL)
    imports = frozenset(each.argval for each in named if each.opname == "IMPORT_NAME")
    attributes = {each.argval for each in named if each.opcode in dis.hasname and each.opname not in _GLOBAL}
    starts = list(dis.findlinestarts(code))
    lines = {}
    for each in sorted(named, key=lambda each: (each.opname.startswith("STORE"), -each.offset)):
        lines[each.argval] = max([(0, code.co_firstlineno), *(s for s in starts if s[0] <= each.offset and s[1])])[1]
    # A method such as __getitem__ runs without being named.
    return _Mentions(frozenset({*attributes, code.co_name}), global_names, imports, lines)


class Observer:
    def __init__(self, interrupt: Callable[[str], None]) -> None:
        self.sites: dict[str, Site] = {}  # for each name, a line that mentions it
        self.start: Site | None = None  # of the first function of the user's
        self._interrupt = interrupt
        self._owners: dict[tuple[types.CodeType, int], Owner] = {}
        self._entered: set[tuple[types.CodeType, int]] = set()
        self._frames: set[types.FrameType] = set()  # those that count as the user's
        self._importing: types.FrameType | None = None

    @contextlib.contextmanager
    def watching(self, reach: Reach) -> Iterator[None]:
        previous: Any = sys.getprofile()
        self._reach, collecting = reach, gc.isenabled()
        gc.disable()  # a collection would run other code's finalizers in the middle of the call
        sys.setprofile(self._event)
        try:
            yield
        finally:
            if sys.getprofile() != self._event:
                self._interrupt("changes the profiler")
            sys.setprofile(previous if callable(previous) else None)
            if hasattr(previous, "enable"):  # cProfile's
                previous.enable()
            if collecting:
                gc.enable()
            self._frames.clear()

    def _event(self, frame: types.FrameType, event: str, argument: Any) -> None:
        if self._importing is not None:
            if event == "return" and frame is self._importing:
                self._importing = None
        elif event == "call" and frame.f_code.co_name == "_find_and_load" and frame.f_back not in self._frames:
            # oarlock or a library loads a module at its first use. That, and the import hooks, are no part of the call.
            self._importing = frame
        elif event == "call":
            try:
                self._enter(frame)
            except Exception as error:  # it would surface in the user's code, and end the watching
                self._interrupt(f"reaches an object that cannot be examined ({error!r})")
        elif frame in self._frames:
            if event == "return":
                self._frames.remove(frame)
            elif event == "c_call" and not purity.is_pure_builtin(argument):
                self._interrupt(f"calls {argument.__qualname__}")

    def _enter(self, frame: types.FrameType) -> None:
        code = frame.f_code
        key = code, id(frame.f_globals)
        if (owner := self._owners.get(key)) is None:
            module = str(frame.f_globals.get("__name__"))
            owner = self._owners[key] = purity.owner_of(module, code.co_filename)
            if owner is Owner.API:
                # A Layer finds its members in its own __dict__, by strings.
                self._reach.add_api_attributes(
                    [*code.co_names, *(each for each in code.co_consts if type(each) is str)]
                )
            if effect := purity.outside_effect(f"{module}.{code.co_name}"):
                self._interrupt(effect)
        if owner is Owner.USER or (owner is Owner.STANDARD and frame.f_back in self._frames):
            self._frames.add(frame)
            if key not in self._entered:
                self._entered.add(key)
                self._add(code, frame.f_globals, owner)

    def _add(self, code: types.CodeType, values: dict[str, Any], owner: Owner) -> None:
        mentions = _mentions(code)
        if code.co_name == "_build_once":
            self._interrupt(watch.BUILDS)
        if owner is Owner.USER:
            self.start = self.start or Site(code.co_filename, code.co_firstlineno)
            self.sites.update({name: Site(code.co_filename, line) for name, line in mentions.lines.items()})
        attributes = mentions.attributes | {"_name"} if "name" in mentions.attributes else mentions.attributes
        self._reach.add_attributes(attributes, everything=not _REFLECTIVE.isdisjoint(attributes | mentions.globals))
        self._reach.add_globals(values, mentions.globals)
        # A function that is defined during the call closes over the call's own variables.
        self._reach.codes.update(each for each in code.co_consts if isinstance(each, types.CodeType))
        if set(code.co_freevars) - {"__class__"} and code not in self._reach.codes:
            self._interrupt(f"runs {code.co_name}, whose closure cannot be guarded")
        for name in mentions.imports:
            if name not in sys.modules:
                self._interrupt(f"imports {name or 'a module'}")
            for module in {name, name.partition(".")[0]}.intersection(sys.modules):
                self._reach.add_module(sys.modules[module])
