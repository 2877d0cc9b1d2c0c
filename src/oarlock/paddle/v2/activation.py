"""The functions that a layer applies to its result."""

__all__ = [
    "Abs", "BRelu", "Base", "Exp", "Identity", "Linear", "Log", "Reciprocal", "Relu", "STanh", "SequenceSoftmax",
    "Sigmoid", "SoftRelu", "SoftSign", "Softmax", "Sqrt", "Square", "Tanh",
]  # fmt: skip


class Base:
    """The base class of activations. `support_hppl` says whether an LSTM or a GRU can use this one."""

    def __init__(self, name: str, support_hppl: bool) -> None:
        self.name, self.support_hppl = name, support_hppl

    def __repr__(self) -> str:
        return self.name


class Abs(Base):
    """|x|."""

    def __init__(self) -> None:
        super().__init__("abs", False)


class BRelu(Base):
    """x, clipped to [0, 24]."""

    def __init__(self) -> None:
        super().__init__("brelu", False)


class Exp(Base):
    """exp(x)."""

    def __init__(self) -> None:
        super().__init__("exponential", False)


class Identity(Base):
    """x, unchanged."""

    def __init__(self) -> None:
        super().__init__("", False)


class Log(Base):
    """log(x)."""

    def __init__(self) -> None:
        super().__init__("log", False)


class Reciprocal(Base):
    """1 / x."""

    def __init__(self) -> None:
        super().__init__("reciprocal", False)


class Relu(Base):
    """max(x, 0)."""

    def __init__(self) -> None:
        super().__init__("relu", True)


class SequenceSoftmax(Base):
    """Softmax over the steps of each sequence, for a layer of size 1."""

    def __init__(self) -> None:
        super().__init__("sequence_softmax", False)


class Sigmoid(Base):
    """1 / (1 + exp(-x)), with x clamped to [-40, 13]."""

    def __init__(self) -> None:
        super().__init__("sigmoid", True)


class Softmax(Base):
    """Softmax over each row."""

    def __init__(self) -> None:
        super().__init__("softmax", False)


class SoftRelu(Base):
    """log(1 + exp(x)), with x clamped to [-40, 40]."""

    def __init__(self) -> None:
        super().__init__("softrelu", False)


class SoftSign(Base):
    """x / (1 + |x|)."""

    def __init__(self) -> None:
        super().__init__("softsign", False)


class Sqrt(Base):
    """sqrt(x)."""

    def __init__(self) -> None:
        super().__init__("sqrt", False)


class Square(Base):
    """x * x."""

    def __init__(self) -> None:
        super().__init__("square", False)


class STanh(Base):
    """1.7159 * tanh(2x / 3)."""

    def __init__(self) -> None:
        super().__init__("stanh", False)


class Tanh(Base):
    """tanh(x)."""

    def __init__(self) -> None:
        super().__init__("tanh", True)


Linear = Identity
