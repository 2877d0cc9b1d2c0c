"""Export for v2's C library."""

from typing import Any

from oarlock.errors import UnsupportedError

__all__ = ["dump_v2_config"]


def dump_v2_config(topology: Any, save_path: Any, binary: bool = False) -> None:
    """Raises: Always. `paddle.v2.save_inference_model` is the way to deploy a network."""
    raise UnsupportedError(
        "oarlock cannot write a network for v2's C library",
        "paddle.v2.save_inference_model(dirname, output_layer, parameters) saves one for the predictor.",
    )
