"""Generating sequences step by step."""

from oarlock.paddle.fluid.layers import BeamSearchDecoder, Decoder, dynamic_decode

__all__ = ["BeamSearchDecoder", "Decoder", "dynamic_decode"]
