"""WAV files. Python's `wave` reads neither floats nor, before 3.12, the extensible header that most editors write."""

import dataclasses
import io
import os
import struct
import wave
from pathlib import Path
from typing import BinaryIO

import numpy as np

from oarlock.errors import ArgumentError, FormatError, UnsupportedError
from oarlock.ir.aliases import PathLike
from oarlock.ir.variable import Variable
from oarlock.paddle import tensor
from oarlock.paddle._arguments import rank_of
from oarlock.storage.folder import as_path, save_file
from oarlock.storage.source import opened

_CHUNK, _FORMAT = struct.Struct("<4sI"), struct.Struct("<HHI6xH")
_EXTENSIBLE, _SUBFORMAT_AT = 0xFFFE, 24
_ENCODINGS = {(1, 8): "PCM_U", (1, 16): "PCM_S", (1, 24): "PCM_S", (1, 32): "PCM_S", (3, 32): "PCM_F", (3, 64): "PCM_F"}


@dataclasses.dataclass
class AudioInfo:
    sample_rate: int
    num_samples: int
    num_channels: int
    bits_per_sample: int
    encoding: str


def _contents(file: PathLike | BinaryIO) -> bytes:
    if not isinstance(file, (str, os.PathLike)):
        return file.read()
    with opened(as_path(file)) as source:  # for its errors, which say what is wrong with the path
        return Path(source.name).read_bytes()


def _parse(file: PathLike | BinaryIO) -> tuple[AudioInfo, memoryview]:
    contents, position = memoryview(_contents(file)), 12
    if (contents[:4], contents[8:12]) != (b"RIFF", b"WAVE"):
        raise UnsupportedError(f"{file} is not a WAV file, and no other kind can be read")
    chunks: dict[bytes, memoryview] = {}
    while position + _CHUNK.size <= len(contents):
        tag, size = _CHUNK.unpack_from(contents, position)
        position += _CHUNK.size
        chunks.setdefault(tag, contents[position : position + size])  # one that was streamed overstates its size
        position += size + size % 2
    if b"data" not in chunks or len(header := chunks.get(b"fmt ", memoryview(b""))) < _FORMAT.size:
        raise FormatError(f"{file} is cut short: it lacks its format or its samples")
    code, channels, rate, bits = _FORMAT.unpack_from(header)
    if code == _EXTENSIBLE:
        code = int.from_bytes(header[_SUBFORMAT_AT : _SUBFORMAT_AT + 2], "little")
    if (code, bits) not in _ENCODINGS or not channels:
        raise UnsupportedError(f"{file} is not plain PCM: it has format {code}, {bits} bits and {channels} channels")
    stride = channels * bits // 8
    count = len(chunks[b"data"]) // stride
    return AudioInfo(rate, count, channels, bits, _ENCODINGS[code, bits]), chunks[b"data"][: count * stride]


def info(filepath: PathLike | BinaryIO) -> AudioInfo:
    return _parse(filepath)[0]


def load(
    filepath: PathLike | BinaryIO,
    frame_offset: int = 0,
    num_frames: int = -1,
    normalize: bool = True,
    channels_first: bool = True,
) -> tuple[Variable, int]:
    """Returns the samples in float32, from -1 to 1 if `normalize` is set, and their rate.

    Differs: it reads 8, 24 and 32 bits and floats too, and `frame_offset` counts without `num_frames`.
    """
    about, data = _parse(filepath)
    width = about.bits_per_sample // 8
    if about.encoding == "PCM_F":
        samples = np.frombuffer(data, f"<f{width}")
    else:
        raw = np.frombuffer(data, np.uint8).reshape(-1, width)
        widened = np.pad(raw ^ 0x80 if about.encoding == "PCM_U" else raw, [(0, 0), (4 - width, 0)]).view("<i4")
        samples = widened / 2.0 ** (31 if normalize else 32 - about.bits_per_sample)
    frames = samples.reshape(-1, about.num_channels)[frame_offset:][: None if num_frames == -1 else num_frames]
    return tensor.to_tensor((frames.T if channels_first else frames).astype("float32", order="C")), about.sample_rate


def save(
    filepath: PathLike | BinaryIO,
    src: Variable,
    sample_rate: int,
    channels_first: bool = True,
    encoding: str | None = None,
    bits_per_sample: int | None = 16,
) -> None:
    """Writes floats from -1 to 1, or integers, as 16-bit samples.

    Differs: a sample that is too loud is clipped, where Paddle's changes sign.
    """
    if bits_per_sample not in (None, 16) or encoding not in (None, "PCM_S", "PCM_16"):
        raise ArgumentError(f"only 16-bit PCM can be written, but got {bits_per_sample} bits of {encoding or 'PCM'}")
    if rank_of(src) != 2 or sample_rate <= 0:
        raise ArgumentError(f"expected channels of samples at a positive rate, but got {src.spec} at {sample_rate}")
    frames, contents = src.numpy().T if channels_first else src.numpy(), io.BytesIO()
    levels = frames.astype("float64") * (2**15 if frames.dtype.kind == "f" else 1)
    with wave.open(contents, "wb") as writer:
        writer.setparams((frames.shape[1], 2, sample_rate, len(frames), "NONE", ""))
        writer.writeframes(levels.clip(-(2**15), 2**15 - 1).astype(np.int16).tobytes())
    if isinstance(filepath, (str, os.PathLike)):
        save_file(as_path(filepath), lambda file: file.write(contents.getvalue()))
    else:
        filepath.write(contents.getvalue())
