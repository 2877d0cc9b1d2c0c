"""Every operator as a function of its tensors and then its attributes' names and values: `softmax(x, "axis", 0)`."""

from oarlock.frontend.raw_operators import legacy_function as __getattr__  # noqa: F401
