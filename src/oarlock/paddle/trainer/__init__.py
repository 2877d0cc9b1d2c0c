"""What v2 programs import from the older trainer. That trainer itself, which ran configuration files, is absent."""

from oarlock.paddle.trainer import config_parser
