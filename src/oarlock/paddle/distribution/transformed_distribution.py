from oarlock.paddle.distribution._composing import TransformedDistribution

__all__ = ["TransformedDistribution"]
