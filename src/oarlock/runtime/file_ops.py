"""The operators that read and write tensor files. They stand here because `ops` lies below `storage`."""

import itertools
import math
from collections.abc import Sequence
from typing import BinaryIO

import numpy as np
import torch
from torch import Tensor

from oarlock.errors import MismatchError, RunError, StorageError
from oarlock.ir.attributes import Long, Longs
from oarlock.ir.schema import Instance
from oarlock.ir.types import LoD, Spec, VarType
from oarlock.kernels.sequence.ragged import shown_lod
from oarlock.ops.define import op
from oarlock.runtime.lod_tensor import Cell
from oarlock.runtime.weights import as_stored, as_tensor
from oarlock.storage import folder, tensor_file
from oarlock.storage.source import Source


def _read(file_path: str, count: int, as_fp16: bool, device: torch.device) -> tuple[list[Tensor], list[LoD]]:
    def read(source: Source) -> list[tensor_file.Stored]:
        records = list(itertools.islice(tensor_file.records(source), count))
        if len(records) < count or source.remaining:
            held = f"more than {count}" if source.remaining else len(records)
            raise MismatchError(f"{source.name} holds {held} tensors, but the operator that loads it expects {count}")
        return [record.read(source) for record in records]

    stored = folder.read_file(folder.as_path(file_path), read)
    tensors = [as_tensor(each.array).to(device, torch.float16 if as_fp16 else None) for each in stored]
    return tensors, [each.lod for each in stored]


@op("load: Op.instance~ -> Out~ Out.lod", None, grad=False, effect=True)
def load(
    _: Instance,
    *,
    file_path: str = "",
    load_as_fp16: bool = False,
    seek: Long = -1,
    shape: Longs = (),
    device: torch.device,
) -> tuple[Tensor, LoD]:
    """Reads a tensor file. With `seek`, it reads only enough elements from there on to fill `shape`."""
    (tensor,), (lod,) = _read(file_path, 1, load_as_fp16, device)
    if seek < 0:
        return tensor, lod
    if seek + math.prod(shape) > tensor.numel():
        raise MismatchError(f"{file_path} has {tensor.numel()} elements, too few for {list(shape)} from {seek} on")
    return tensor.reshape(-1)[seek : seek + math.prod(shape)].reshape(tuple(shape)).clone(), ()


@op(
    "load_combine: Op.instance~ -> Out*~ Out.lod*",
    None,
    grad=False,
    effect=True,
    fixed_attrs={"model_from_memory": False},
)
def load_combine(
    instance: Instance, *, file_path: str = "", load_as_fp16: bool = False, device: torch.device
) -> tuple[list[Tensor], list[LoD]]:
    return _read(file_path, len(instance.names["Out"]), load_as_fp16, device)


@op("read_file: Op.instance~ -> Out~", lambda **_: Spec((-1,), VarType.UINT8), grad=False, effect=True)
def read_file(_: Instance, *, filename: str = "", device: torch.device) -> Tensor:
    content = folder.read_file(folder.as_path(filename), lambda source: source.read(source.remaining))
    return torch.tensor(np.frombuffer(content, np.uint8), device=device)


@op("save_combine: X* X.lod* Op.instance~ -> Y?~", None, grad=False, effect=True, fixed_attrs={"save_to_memory": False})
def save_combine(
    xs: Sequence[Tensor],
    lods: Sequence[LoD],
    instance: Instance,
    *,
    file_path: str = "",
    overwrite: bool = True,
    save_as_fp16: bool = False,
) -> None:
    def write(file: BinaryIO) -> None:
        for x, lod in zip(xs, lods):
            tensor_file.write_record(file, as_stored(Cell(x.half() if save_as_fp16 else x, shown_lod(x, lod))))

    path = folder.as_path(file_path)
    if instance.from_file:
        raise RunError(f"a program that was loaded from a file is not trusted to save to {path}; use fluid.io")
    if not xs:
        raise RunError(f"nothing to save to {path}: the operator has no inputs")
    if path.exists() and not overwrite:
        raise StorageError(f"cannot save to {path}: it exists, and overwrite is off")
    folder.save_file(path, write)


@op("save: X X.lod Op.instance~ -> kLookupTablePath?~", None, grad=False, effect=True)
def save(
    x: Tensor, lod: LoD, instance: Instance, *, file_path: str = "", overwrite: bool = True, save_as_fp16: bool = False
) -> None:
    save_combine([x], [lod], instance, file_path=file_path, overwrite=overwrite, save_as_fp16=save_as_fp16)
