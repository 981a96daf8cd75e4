"""The messages between the controller and a worker, and the socket that carries them."""

import json
import os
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


class Conversation:
    """Any depth of the stack may carry it on, as a fixture must that answers from inside a test."""

    def __init__(self, descriptor: int) -> None:
        self._channel = Channel(socket.socket(fileno=descriptor))
        self._channel.connection.set_inheritable(False)
        self._pid = os.getpid()

    def next_request(self, answer: Message | None) -> Message:
        """`answer` is to the last one. The process ends here once the controller has gone."""
        if os.getpid() != self._pid:
            os._exit(0)  # A benchmark's fork that ran on: it must not answer as well.
        try:
            if answer is not None:
                self._channel.send(answer)
            return self._channel.receive()
        except (EOFError, ConnectionError):
            os._exit(0)
