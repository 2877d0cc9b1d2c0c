"""`python -m paddle.distributed.launch`."""

from oarlock.paddle.distributed.launch import launch

launch()
