"""AdamW: Adam, with weight decay that does not pass through its moments."""

from typing import Any

from torch import Tensor

from oarlock.ir.schema import TensorAttr
from oarlock.kernels.rows import SelectedRows
from oarlock.ops.define import on_rows
from oarlock.ops.optimizer import Tensors, adam, adam_rows, update


@update(
    "adamw: Param Grad LearningRate Moment1 Moment2 Beta1Pow Beta2Pow"
    " -> ParamOut=Param Moment1Out=Moment1 Moment2Out=Moment2 Beta1PowOut=Beta1Pow Beta2PowOut=Beta2Pow",
    tensor_attrs={name: TensorAttr(f"{name.title()}Tensor") for name in ("beta1", "beta2", "epsilon")},
    fixed_attrs={"multi_precision": False, "use_global_beta_pow": False},
)
def adamw(
    params: Tensors,
    grads: Tensors,
    rates: Tensors,
    means: Tensors,
    squares: Tensors,
    powers1: Tensors,
    powers2: Tensors,
    *,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    lazy_mode: bool = False,
    lr_ratio: float = 1.0,
    coeff: float = 0.01,
    with_decay: bool = False,
) -> tuple[Tensors, ...]:
    rates = _decay(params, rates, lr_ratio, coeff * with_decay)
    attrs: dict[str, Any] = {"beta1": beta1, "beta2": beta2, "epsilon": epsilon, "epsilon_after_correction": True}
    return adam(params, grads, rates, means, squares, powers1, powers2, **attrs)


@on_rows("adamw")
def adamw_rows(
    param: Tensor,
    grad: SelectedRows,
    rate: Tensor,
    *state: Tensor,
    lr_ratio: float,
    coeff: float,
    with_decay: bool,
    **attrs: Any,
) -> Tensors:
    (rate,) = _decay([param], [rate], lr_ratio, coeff * with_decay)
    return adam_rows(param, grad, rate, *state, **attrs, epsilon_after_correction=True, sparse_correction_leads=True)


def _decay(params: Tensors, rates: Tensors, ratio: float, coefficient: float) -> Tensors:
    """Shrinks the parameters, and gives their rates times the ratio."""
    rates = rates if ratio == 1 else [rate * ratio for rate in rates]
    for param, rate in zip(params, rates) if coefficient else ():
        param.mul_(1 - rate.item() * coefficient)
    return rates
