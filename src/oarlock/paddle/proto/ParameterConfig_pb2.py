"""Converters from other frameworks write a v2 archive themselves, with this message."""

from oarlock.storage.v2_messages import v2_messages

__all__ = ["ParameterConfig"]

ParameterConfig = v2_messages().ParameterConfig
