"""v2's archive of parameters: a tar with `<name>` and `<name>.protobuf` for each."""

import io
import math
import struct
import tarfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import IO, Any

import numpy as np

from oarlock.errors import FormatError
from oarlock.storage.source import Source, archive_format
from oarlock.storage.v2_messages import ParameterConfig, v2_messages

_HEADER = struct.Struct("<IIQ")  # the format, the bytes in a value, and the number of values
_SUFFIX = ".protobuf"
_CHUNK = 1 << 22
_LARGEST_CONFIG = 1 << 20
# v2 wrote no end marker, so an archive cut between members looks whole. Ours store their count as the tar group name.
_COUNT = "of-"


def write_values(file: IO[bytes], values: np.ndarray) -> None:
    file.write(_HEADER.pack(0, 4, values.size))
    data = np.ascontiguousarray(values, "<f4").reshape(-1).view(np.uint8).data
    for start in range(0, len(data), _CHUNK):
        file.write(data[start : start + _CHUNK])


def read_values(data: bytes | bytearray, name: str, count: int, where: str) -> np.ndarray:
    """Parses one parameter's values. Only the length is checked: v2 ignored the header, so it is often wrong."""
    if len(data) != _HEADER.size + 4 * count:
        found = max(len(data) - _HEADER.size, 0) / 4
        raise FormatError(f"the parameter '{name}' in {where} should have {count:,} values, but has {found:,.10g}")
    return np.frombuffer(data, "<f4", offset=_HEADER.size)


def write_archive(file: IO[bytes], configs: Sequence[ParameterConfig], values_of: Callable[[str], np.ndarray]) -> None:
    def member(name: str, size: int, write: Callable[[], object]) -> None:
        header = tarfile.TarInfo(name)
        header.size, header.gname = size, f"{_COUNT}{len(configs)}"
        file.write(header.tobuf(tarfile.GNU_FORMAT))
        write()
        file.write(bytes(-size % tarfile.BLOCKSIZE))

    def parameter(config: ParameterConfig) -> None:
        values, serialized = values_of(config.name), config.SerializeToString()
        member(config.name, _HEADER.size + 4 * values.size, lambda: write_values(file, values))
        member(config.name + _SUFFIX, len(serialized), lambda: file.write(serialized))

    for each in configs:
        parameter(each)
    file.write(bytes(2 * tarfile.BLOCKSIZE))


def read_archive(file: IO[bytes], where: str) -> list[tuple[ParameterConfig, np.ndarray]]:
    """Each parameter's config and flat values, all checked. The tar may be compressed."""
    try:
        file = file if file.seekable() else io.BytesIO(file.read())
        start = file.tell()
        head = file.read(512)
        file.seek(start)
        try:
            tar = tarfile.open(fileobj=file)  # noqa: SIM115
        except tarfile.ReadError:
            is_packed = archive_format(head) in ("gz", "bz2", "tar")
            kind = None if is_packed else Source(io.BytesIO(head), where, len(head)).foreign_kind()
            raise FormatError(f"{where} is {kind or 'not a tar archive, or is cut short'}") from None
        with tar:
            return _parameters(tar, where)
    except (EOFError, MemoryError, OSError, tarfile.TarError, zlib.error) as error:
        raise FormatError(f"{where} is cut short or damaged: {error}") from None


def starts_with_parameter(file: IO[bytes]) -> bool:
    """Whether the first member of the tar is a v2 parameter. The rest may be damaged."""
    try:
        with tarfile.open(fileobj=file) as tar:
            first = next((each for each in tar if each.isfile()), None)
            if first is None or first.name.endswith(_SUFFIX):
                return first is not None
            head = tar.extractfile(first).read(_HEADER.size)  # type: ignore[union-attr]
            return _HEADER.unpack(head)[:2] == (0, 4)
    except (EOFError, OSError, struct.error, tarfile.TarError, zlib.error):
        return False
    finally:
        file.seek(0)


def _parameters(tar: tarfile.TarFile, where: str) -> list[tuple[ParameterConfig, np.ndarray]]:
    contents = dict(_members(tar))
    configs = [_config(data, name, where) for name, data in contents.items() if name.endswith(_SUFFIX)]
    counts = {each.gname for each in tar.getmembers() if each.gname.startswith(_COUNT)}
    if counts - {f"{_COUNT}{len(configs)}"}:
        raise FormatError(f"{where} is cut short: it has {len(configs)} {min(counts).replace('-', ' its ')} parameters")
    if lacking := [each.name for each in configs if each.name not in contents]:
        raise FormatError(f"{where} describes the parameter '{lacking[0]}', but lacks its values")
    described = {each.name for each in configs}
    if bare := [name for name, data in contents.items() if name not in described and _is_parameter(data)]:
        raise FormatError(f"{where} is cut short, or is no v2 archive: it has '{bare[0]}' without its {_SUFFIX}")
    if not configs:
        advice = "; unpack it first" if contents else ""
        raise FormatError(f"{where} is a tar archive, but holds no v2 parameters{advice}")
    return [(each, read_values(contents[each.name], each.name, each.size, where)) for each in configs]


def _members(tar: tarfile.TarFile) -> Iterator[tuple[str, bytearray]]:
    file: Any = tar.fileobj
    for member in tar:
        if member.type in (tarfile.REGTYPE, tarfile.AREGTYPE):
            # It grows as bytes come, so a header that lies about its size takes no memory.
            data = bytearray()
            file.seek(member.offset_data)
            while len(data) < member.size:
                if not (chunk := file.read(min(_CHUNK, member.size - len(data)))):
                    raise EOFError(f"'{member.name}' lacks {member.size - len(data):,} bytes")
                data += chunk
            yield member.name.removeprefix("./"), data
    # tarfile takes a damaged header for the end. Reading on also makes gzip check its sum.
    file.seek(tar.offset)
    while chunk := file.read(_CHUNK):
        if chunk.strip(b"\0"):
            raise EOFError(f"there is no sound header at byte {tar.offset:,}")


def _is_parameter(data: bytearray) -> bool:
    return len(data) >= _HEADER.size and _HEADER.unpack_from(data) == (0, 4, (len(data) - _HEADER.size) / 4)


def _config(data: bytearray, member: str, where: str) -> ParameterConfig:
    from google.protobuf.message import DecodeError

    config = v2_messages().ParameterConfig()
    try:
        config.ParseFromString(bytes(data[:_LARGEST_CONFIG]))
        is_sound = config.IsInitialized() and config.name + _SUFFIX == member
    except (DecodeError, TypeError):
        is_sound = False
    if not is_sound:
        raise FormatError(f"'{member}' in {where} is damaged")
    if config.dims and math.prod(config.dims) != config.size:
        raise FormatError(f"the parameter '{config.name}' in {where} has dims {config.dims}, but size {config.size}")
    return config
