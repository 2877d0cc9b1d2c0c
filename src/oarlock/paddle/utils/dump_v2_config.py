"""Export for v2's C library."""

from oarlock.errors import UnsupportedError
from oarlock.ir.aliases import PathLike

__all__ = ["dump_v2_config"]


def dump_v2_config(topology: object, save_path: PathLike, binary: bool = False) -> None:
    """Raises: Always. `paddle.v2.save_inference_model` is the way to deploy a network."""
    raise UnsupportedError(
        "oarlock cannot write a network for v2's C library",
        "paddle.v2.save_inference_model(dirname, output_layer, parameters) saves one for the predictor.",
    )
