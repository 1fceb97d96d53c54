"""What pg_isready does, without the cost of a process or of importing a driver."""

import socket
import struct
from pathlib import Path

_PROTOCOL_3 = 3 << 16
_TERMINATE = b"X\0\0\0\4"
_CANNOT_CONNECT_NOW = b"\0C57P03\0"  # The server is starting, stopping or recovering.


def takes_connections(path: Path, user: str) -> bool:
    """Any other refusal, such as too many clients, is for the real connection to report."""
    parameters = f"user\0{user}\0\0".encode()
    startup = struct.pack("!ii", 8 + len(parameters), _PROTOCOL_3) + parameters
    reply = b""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(5)
        try:
            connection.connect(str(path))
            connection.sendall(startup + _TERMINATE)
            while received := connection.recv(4096):
                reply += received
        except OSError:
            pass  # A server that refuses hangs up without reading to the end; its reply counts.
    return bool(reply) and _CANNOT_CONNECT_NOW not in reply
