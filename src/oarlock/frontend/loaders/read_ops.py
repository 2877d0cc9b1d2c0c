"""Readers inside a program. A `read` operator has no kernel: the executor takes its batch and feeds that."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from oarlock.errors import EOFException, FeedError, RunError, UnsupportedError, user_site
from oarlock.ir.defaults import default_main_program
from oarlock.ir.operator import Operator
from oarlock.ir.program import Program
from oarlock.ir.types import VarType
from oarlock.ir.variable import Variable
from oarlock.runtime.parallel import Feed

if TYPE_CHECKING:
    from oarlock.frontend.loaders.batch_queue import BatchQueue
    from oarlock.ir.aliases import Reader


class ReaderVariable(Variable):
    """What `layers.py_reader` returns. The clones of its program read from the same queue."""

    def __init__(self, name: str, queue: "BatchQueue", fields: Sequence[Variable]) -> None:
        super().__init__(default_main_program().global_block(), VarType.READER, name, persistable=True)
        self.stop_gradient = True
        self.queue = queue
        self.fields = fields  # the shapes and dtypes that `read_file` gives its results

    def decorate_batch_generator(self, func: "Reader[object]") -> None:
        self.queue.set_batches(func)

    def decorate_sample_list_generator(self, paddle_reader: "Reader[Iterable[Sequence[object]]]") -> None:
        self.queue.set_sample_lists(paddle_reader)

    decorate_tensor_provider = decorate_batch_generator
    decorate_paddle_reader = decorate_sample_list_generator

    def start(self) -> None:
        self.queue.start()

    def reset(self) -> None:
        self.queue.reset()


def append_read(reader: ReaderVariable, outputs: Sequence[Variable], drop_last: bool = True) -> None:
    block = default_main_program().current_block()
    if block.idx:
        raise UnsupportedError("a reader cannot be read inside a control-flow block")
    names = tuple(block._var_recursive(each.name).name for each in (reader, *outputs))
    op = Operator(block, "read", {"Reader": names[:1]}, {"Out": names[1:]}, user_site())
    op._set_attr("drop_last", bool(drop_last))
    op._set_attr("op_role", 0)
    block.ops.append(op)
    block.program.changed()


def with_batches(program: Program, feeds: Sequence[Feed], count: int) -> list[Feed]:
    """Adds each reader's next batch to each place's feed. As in Paddle, the batch wins where both name a variable."""
    merged = list(feeds)
    for op in program.read_ops:
        reader, names = op.block.vars.get(op.input("Reader")[0]), op.outputs["Out"]
        if isinstance(reader, ReaderVariable) and reader.queue.started:
            if len(feeds) < count:
                raise FeedError(f"the reader fills {count} places, but the feed is enough for {len(feeds)}")
            batches = reader.queue.take(count, op.attrs["drop_last"])
            if not batches:
                raise EOFException("the reader has no more batches; call its reset(), and start() for another pass")
            merged = [{**feed, **dict(zip(names, batch))} for feed, batch in zip(merged, batches)]
        elif not any(name in feeds[0] for name in names):
            raise _not_started_error(reader, op)
    return merged


def _not_started_error(reader: Variable | None, op: Operator) -> RunError:
    names = ", ".join(map(repr, op.outputs["Out"]))
    if isinstance(reader, ReaderVariable):
        advice = "Call its start() before each pass, and its reset() after."
        return RunError(f"the reader of {names} is not started", f"It is made at {reader.site}.", advice)
    return RunError(f"the reader of {names} was not saved with this program", "Feed those variables instead.")
