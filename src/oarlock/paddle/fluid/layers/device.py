"""What remains of `ParallelDo`, which old programs import from here."""

from oarlock.frontend.parameters.helper import LayerHelper
from oarlock.ir.types import VarType
from oarlock.ir.variable import Variable
from oarlock.paddle.fluid import unique_name


def get_places(device_count: int | None = None, device_type: str | None = None) -> Variable:
    """Declares a list of places.

    Differs: no operator fills it in. Only `ParallelDo` could read it, and neither 1.6 nor any later release has that.
    """
    helper = LayerHelper("get_places")
    return helper.create_variable(name=unique_name.generate(f"{helper.name}.out"), type=VarType.PLACE_LIST)
