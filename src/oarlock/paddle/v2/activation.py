"""The functions that a layer applies to its result."""

__all__ = [
    "Abs", "BRelu", "Base", "Exp", "Identity", "Linear", "Log", "Reciprocal", "Relu", "STanh", "SequenceSoftmax",
    "Sigmoid", "SoftRelu", "SoftSign", "Softmax", "Sqrt", "Square", "Tanh",
]  # fmt: skip


class Base:
    """`support_hppl` says whether an LSTM or a GRU can use it."""

    def __init__(self, name: str, support_hppl: bool) -> None:
        self.name, self.support_hppl = name, support_hppl

    def __repr__(self) -> str:
        return self.name


def _activation(class_name: str, name: str, in_cells: bool = False) -> type:
    def __init__(self: Base) -> None:
        Base.__init__(self, name, in_cells)

    return type(class_name, (Base,), {"__init__": __init__, "__module__": __name__})


Abs = _activation("Abs", "abs")
BRelu = _activation("BRelu", "brelu")
Exp = _activation("Exp", "exponential")
Identity = Linear = _activation("Identity", "")
Log = _activation("Log", "log")
Reciprocal = _activation("Reciprocal", "reciprocal")
Relu = _activation("Relu", "relu", in_cells=True)
SequenceSoftmax = _activation("SequenceSoftmax", "sequence_softmax")
Sigmoid = _activation("Sigmoid", "sigmoid", in_cells=True)
Softmax = _activation("Softmax", "softmax")
SoftRelu = _activation("SoftRelu", "softrelu")
SoftSign = _activation("SoftSign", "softsign")
Sqrt = _activation("Sqrt", "sqrt")
Square = _activation("Square", "square")
STanh = _activation("STanh", "stanh")
Tanh = _activation("Tanh", "tanh", in_cells=True)
