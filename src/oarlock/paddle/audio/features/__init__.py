"""Layers that turn signals [batch, samples] into features [batch, features, frames]."""

from oarlock.paddle.audio.features.layers import MFCC, LogMelSpectrogram, MelSpectrogram, Spectrogram

__all__ = ["MFCC", "LogMelSpectrogram", "MelSpectrogram", "Spectrogram"]
