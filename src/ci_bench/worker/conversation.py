"""A worker's turn-taking with the controller: one answer for each request."""

import os
import socket

from ci_bench.worker.channel import Channel, Message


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
