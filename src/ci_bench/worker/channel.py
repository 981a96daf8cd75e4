"""Lines of JSON on a socket of their own, which no stray print can reach."""

import json
import socket
from typing import Any

Message = dict[str, Any]


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self._unread = b""

    def send(self, message: Message) -> None:
        self.connection.sendall(encode(message))

    def receive(self) -> Message:
        """Raises EOFError once the other end has gone, and TimeoutError as the socket does."""
        while b"\n" not in self._unread:
            try:
                chunk = self.connection.recv(1 << 16)
            except ConnectionError:
                chunk = b""
            if not chunk:
                raise EOFError
            self._unread += chunk
        line, _, self._unread = self._unread.partition(b"\n")
        message: Message = json.loads(line)
        return message


def encode(message: Message) -> bytes:
    # "replace" is for lone surrogates in users' text, which no file could hold.
    return json.dumps(message, ensure_ascii=False).encode(errors="replace") + b"\n"
