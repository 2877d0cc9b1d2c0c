"""The translator, under the name that it has from 2.5 on."""

from oarlock.frontend.to_static.calls import convert_call as Call
from oarlock.frontend.to_static.static_function import convert_to_static
from oarlock.paddle.jit.dy2static import logging_utils, program_translator
