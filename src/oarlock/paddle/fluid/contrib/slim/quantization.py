"""`fluid.contrib.slim.quantization`, which PaddleNLP imports as it loads."""

from oarlock.errors import UnsupportedError

__all__ = ["PostTrainingQuantization"]


class PostTrainingQuantization:
    """Raises: Always. `oarlock.quantization.quantize_model` does its job."""

    def __init__(self, *args: object, **options: object) -> None:
        raise UnsupportedError("oarlock has no PostTrainingQuantization", "Use oarlock.quantization.quantize_model.")
