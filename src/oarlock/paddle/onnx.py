"""`paddle.onnx`, on oarlock's own exporter."""

import os
import tempfile
from collections.abc import Callable, Sequence

from oarlock.errors import ArgumentError
from oarlock.export import export_model
from oarlock.ir.aliases import PathLike
from oarlock.paddle import jit
from oarlock.storage.folder import as_prefix

__all__ = ["export"]


def export(
    layer: Callable[..., object],
    path: PathLike,
    input_spec: Sequence[object] | None = None,
    opset_version: int = 9,
    **configs: object,
) -> None:
    """Writes a layer to `PATH.onnx`. The option `output_spec` picks among its outputs, as in `jit.save`.

    Differs: it needs the package onnx and not paddle2onnx, and the file has opset 18 whatever `opset_version` is.
    """
    if unknown := sorted(set(configs) - {"output_spec", "enable_onnx_checker", "auto_update_opset"}):
        raise ArgumentError(f"onnx.export has no option {unknown[0]}")
    destination = f"{as_prefix(path)}.onnx"
    with tempfile.TemporaryDirectory() as folder:
        jit.save(layer, prefix := os.path.join(folder, "model"), input_spec, output_spec=configs.get("output_spec"))
        export_model(prefix, destination)
