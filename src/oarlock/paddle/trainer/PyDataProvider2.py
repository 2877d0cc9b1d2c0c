"""v2's data types, under their older module name."""

from oarlock.paddle.trainer_config_helpers import settings as provider
from oarlock.paddle.v2 import data_type
from oarlock.paddle.v2.data_type import *
from oarlock.paddle.v2.data_type import DataType, SequenceType, dense_slot, index_slot, integer_sequence

__all__ = ["DataType", "SequenceType", "dense_slot", "index_slot", "integer_sequence", "provider"]
__all__ += data_type.__all__
