"""The base of the distributions."""

from oarlock.errors import ArgumentTypeError, UnsupportedError
from oarlock.ir.variable import Variable
from oarlock.paddle import tensor
from oarlock.paddle.distribution._tensors import Sizes, Value, parameters, value_like


class Distribution:
    """A batch of independent distributions. A sample's shape is the one asked for, the batch's, then an event's."""

    def __init__(self, batch_shape: Sizes = (), event_shape: Sizes = ()) -> None:
        self._batch_shape, self._event_shape = tuple(batch_shape), tuple(event_shape)

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return self._batch_shape

    @property
    def event_shape(self) -> tuple[int, ...]:
        return self._event_shape

    @property
    def mean(self) -> Variable:
        raise self._lacks("mean")

    @property
    def variance(self) -> Variable:
        raise self._lacks("variance")

    def sample(self, shape: Sizes = ()) -> Variable:
        raise self._lacks("sample")

    def rsample(self, shape: Sizes = ()) -> Variable:
        """A sample through which the parameters get gradients."""
        raise self._lacks("rsample")

    def entropy(self) -> Variable:
        raise self._lacks("entropy")

    def kl_divergence(self, other: "Distribution") -> Variable:
        raise self._lacks("kl_divergence")

    def log_prob(self, value: Variable) -> Variable:
        raise self._lacks("log_prob")

    def prob(self, value: Variable) -> Variable:
        return tensor.exp(self.log_prob(value))

    def probs(self, value: Variable) -> Variable:
        """The older name of `prob`. Some distributions have a parameter of this name instead."""
        return self.prob(value)

    def _lacks(self, method: str) -> UnsupportedError:
        return UnsupportedError(f"{type(self).__name__} does not define {method}")

    def _unlike(self, other: object) -> ArgumentTypeError:
        return ArgumentTypeError(f"{type(self).__name__} has no divergence from {type(other).__name__}")

    # Paddle's helpers, which programs' own distributions call.

    def _extend_shape(self, sample_shape: Sizes) -> tuple[int, ...]:
        return (*sample_shape, *self._batch_shape, *self._event_shape)

    def _validate_args(self, *args: object) -> bool:
        return all(isinstance(each, Variable) for each in args)

    def _to_tensor(self, *args: Value) -> tuple[Variable, ...]:
        return tuple(parameters(*args))

    def _check_values_dtype_in_probs(self, param: Variable, value: Variable) -> Variable:
        return value_like(value, param)
