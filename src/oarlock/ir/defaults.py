"""The default programs, and the builder that appends calls to them. As in Paddle, all threads share them."""

import contextlib
from collections.abc import Iterator, Mapping

from oarlock.errors import ArgumentTypeError
from oarlock.ir import dispatch, unique_name
from oarlock.ir.program import Program
from oarlock.ir.schema import OpDef
from oarlock.ir.types import VarType
from oarlock.ir.variable import Variable

_main = Program()
_startup = Program()


def default_main_program() -> Program:
    return _main


def default_startup_program() -> Program:
    """The program that gives parameters their first values."""
    return _startup


def switch_main_program(program: Program) -> Program:
    global _main
    previous, _main = _main, program
    return previous


def switch_startup_program(program: Program) -> Program:
    global _startup
    previous, _startup = _startup, program
    return previous


@contextlib.contextmanager
def program_guard(main_program: Program, startup_program: Program | None = None) -> Iterator[None]:
    """Makes layers go into these programs inside the block."""
    startup_program = _startup if startup_program is None else startup_program
    for program in (main_program, startup_program):
        if not isinstance(program, Program):
            raise ArgumentTypeError(f"program_guard takes Programs, but got {type(program).__name__}")
    main, startup = switch_main_program(main_program), switch_startup_program(startup_program)
    try:
        yield
    finally:
        switch_main_program(main)
        switch_startup_program(startup)


class ProgramBuilder:
    """Appends each call to the current block."""

    is_eager, training = False, True

    @property
    def program(self) -> Program:
        return _main

    def build(
        self,
        definition: OpDef,
        inputs: Mapping[str, object],
        attrs: Mapping[str, object],
        out: Mapping[str, object] | None,
        key: str | None,
        layer: str | None,
        beside: Variable | None,
    ) -> list[Variable | list[Variable]]:
        inputs, attrs, out = map(dispatch.without_none, (inputs, attrs, out))
        block = (_main if beside is None else beside.block.program).current_block()
        key = key or f"{unique_name.generate(layer or definition.type)}.tmp"
        op = block.draft_op(definition, *_move_tensors_to_inputs(definition, inputs, attrs, key, beside))
        specs = block.infer_outputs(op)

        differentiable = {slot.name for slot in definition.outputs if slot.differentiable}
        made = {}
        for slot, found in specs.items():
            if slot in out:
                if not isinstance(given := out[slot], Variable):
                    raise ArgumentTypeError(f"{op.type}: the output must be a Variable, but got {given!r}")
                made[slot] = [given]
            else:
                stop = slot not in differentiable
                made[slot] = [block.create_var(name=unique_name.generate(key), stop_gradient=stop) for _ in found]
            op.outputs[slot] = tuple(variable.name for variable in made[slot])
        block.add_op(op, specs)
        listed = (slot for slot in definition.outputs if not slot.private)
        return [made[slot.name] if slot.many else made[slot.name][0] for slot in listed]


def _move_tensors_to_inputs(
    definition: OpDef, inputs: Mapping[str, object], attrs: Mapping[str, object], key: str, beside: Variable | None
) -> tuple[dict[str, object], dict[str, object]]:
    """Moves attributes that hold Variables to their input slots. In a list, -1 takes the place of each."""

    def as_variable(item: Variable | int) -> Variable:
        if isinstance(item, Variable):
            return item
        unique_name.generate("fill_constant")  # Paddle counts it as a layer, and later names depend on that
        constant = {"shape": [1], "dtype": VarType.INT32, "value": item, "str_value": str(int(item))}
        return dispatch.call("fill_constant", {}, constant, key=key, beside=beside)

    inputs, attrs = dict(inputs), dict(attrs)
    for name, (whole, each) in definition.tensor_attrs.items():
        value = attrs.get(name)
        if whole and isinstance(value, Variable):
            inputs[whole] = attrs.pop(name)
        elif each and isinstance(value, (list, tuple)) and any(isinstance(item, Variable) for item in value):
            inputs[each] = [as_variable(item) for item in value]
            attrs[name] = [-1 if isinstance(item, Variable) else item for item in value]
    return inputs, attrs


STATIC = ProgramBuilder()
dispatch.switch_builder(STATIC)
