"""The logger that v2 programs report their progress to. They count on Paddle to have given it a handler."""

import logging

__all__ = ["logger"]

logging.basicConfig(format="[%(levelname)s %(asctime)s %(filename)s:%(lineno)s] %(message)s")
logger = logging.getLogger("paddle")
logger.setLevel(logging.INFO)
