"""Where a job's processes find each other: torch's key-value store, on one address only."""

import contextlib
import ipaddress
import socket
import struct
import sys
from datetime import timedelta

from torch import distributed

from oarlock.errors import ArgumentError

_SIOCGIFADDR = 0x8915


def split_endpoint(endpoint: str) -> tuple[str, int]:
    host, _, port = endpoint.rpartition(":")
    if not (host and port.isdigit() and 0 < int(port) < 2**16):
        raise ArgumentError(f"expected an address such as 10.0.0.1:6170, but got {endpoint!r}")
    return host, int(port)


def host_store(host: str, port: int, seconds: float) -> "distributed.TCPStore":
    """Left to itself, the store would listen on every interface. Port 0 takes any that is free."""
    listener = socket.create_server((host, port))
    host, port = listener.getsockname()
    limit = timedelta(seconds=seconds)
    return distributed.TCPStore(
        host, port, is_master=True, timeout=limit, wait_for_workers=False, master_listen_fd=listener.detach()
    )


def reach_store(host: str, port: int, seconds: float) -> "distributed.TCPStore":
    return distributed.TCPStore(host, port, timeout=timedelta(seconds=seconds))


def address_towards(host: str) -> str:
    """This machine's address on the route to a host. Connecting a datagram socket sends nothing."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.connect((host, 1))
        return probe.getsockname()[0]


def interface_of(address: str) -> str | None:
    """Gloo and NCCL are told where to listen by an interface's name."""
    names = [name for _, name in socket.if_nameindex()]
    if ipaddress.ip_address(address).is_loopback:
        return next((name for name in names if name in ("lo", "lo0")), None)
    if sys.platform == "linux":
        import fcntl

        for name in names:
            with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe, contextlib.suppress(OSError):
                if (
                    socket.inet_ntoa(fcntl.ioctl(probe, _SIOCGIFADDR, struct.pack("256s", name.encode()))[20:24])
                    == address
                ):
                    return name
    return None
