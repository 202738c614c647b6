"""Hangs up on clients that have stalled. Granian has no timeout for a body, and each such request holds a thread."""

import socket
import struct
import time
from contextlib import suppress

import psutil

STALL_SECONDS = 600
"""As long as `pithead.Client` waits for an answer, so that no request is cut off while it is being worked on."""

# Of Linux's `tcp_info`: the milliseconds since data was last sent, and last received.
_SILENCES = struct.Struct("44xI4xI")


def watch(port: int) -> None:
    while True:
        time.sleep(STALL_SECONDS / 20)
        hang_up(port, STALL_SECONDS)


def hang_up(port: int, seconds: float) -> None:
    """Ends the connections to this process's port on which nothing has moved, either way, for that long."""
    for connection in psutil.Process().net_connections("tcp"):
        if connection.raddr:
            with suppress(OSError), socket.fromfd(connection.fd, connection.family, socket.SOCK_STREAM) as client:
                silences = _SILENCES.unpack(client.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _SILENCES.size))
                if client.getsockname()[1] == port and min(silences) > seconds * 1000:
                    client.shutdown(socket.SHUT_RDWR)
