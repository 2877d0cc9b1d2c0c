"""Nested blocks: making the body of a loop or branch, and finding the outer variables that it uses."""

import contextlib
import sys
from collections.abc import Iterator

from oarlock.errors import ArgumentError
from oarlock.ir.block import Block

DEEPEST_NESTING = 512  # more than Paddle can build under Python's usual limit of recursion
_USUAL_FRAMES, _FRAMES_PER_BLOCK, _SHALLOW = 1000, 16, 32


def check_depth(block: Block) -> None:
    """Refuses a block nested too deeply, and raises Python's recursion limit so that a deep one can compile."""
    if (depth := len(lineage(block)) - 1) > DEEPEST_NESTING:
        raise ArgumentError(f"branches and loops are nested more than {DEEPEST_NESTING} deep")
    if depth > _SHALLOW:
        sys.setrecursionlimit(max(sys.getrecursionlimit(), _USUAL_FRAMES + _FRAMES_PER_BLOCK * depth))


@contextlib.contextmanager
def building_in(block: Block) -> Iterator[Block]:
    """Makes calls go into this block."""
    program = block.program
    previous, program.current_block_idx = program.current_block_idx, block.idx
    try:
        yield block
    finally:
        program.current_block_idx = previous


def new_body(parent: Block) -> Block:
    blocks = parent.program.blocks
    check_depth(body := Block(parent.program, len(blocks), parent.idx))
    blocks.append(body)
    return body


def lineage(block: Block) -> list[Block]:
    """The blocks from the main one down to this."""
    return [*lineage(block.program.blocks[block.parent_idx]), block] if block.parent_idx >= 0 else [block]


def read_outside(body: Block) -> tuple[str, ...]:
    return _outside(body, {name for op in body.ops for name in op.input_arg_names})


def written_outside(body: Block) -> tuple[str, ...]:
    nested = [written_outside(op.attr("sub_block")) for op in body.ops if op.has_attr("sub_block")]
    return _outside(body, {name for op in body.ops for name in op.output_arg_names}.union(*nested))


def _outside(body: Block, names: set[str]) -> tuple[str, ...]:
    return tuple(sorted(name for name in names - set(body.vars) if body._find_var_recursive(name) is not None))
