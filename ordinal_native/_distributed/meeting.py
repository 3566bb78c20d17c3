"""Connect a training's workers to one another, and to nobody else.

Each worker listens on its own address until its neighbours have called. Both ends of a connection
prove that they know the training's secret, by the standard library's challenge.
"""

import contextlib
import queue
import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from multiprocessing import AuthenticationError
from multiprocessing.connection import answer_challenge, deliver_challenge
from typing import Any, NamedTuple

from .connections import LostWorkerError, SocketCommunicator, neighbours, too_late

_STRANGER_SECONDS = 5  # that a caller has for each step of its proof
_ACCEPT_SECONDS = 0.01
_FAILED_PROOF = OSError, EOFError, AuthenticationError, AssertionError, ValueError


class Place(NamedTuple):
    """Where a worker waits for the others."""

    name: str  # its address in Dask
    host: str
    port: int


class Encryption(NamedTuple):
    """A worker's TLS contexts."""

    server: ssl.SSLContext
    client: ssl.SSLContext


@dataclass(frozen=True)
class Meeting:
    """What every worker of a training is told."""

    places: Sequence[Place]  # in the order of the workers
    seconds: float  # that a worker waits for another
    secret: bytes = field(repr=False)

    @contextlib.contextmanager
    def joined(
        self,
        worker_index: int,
        listener: socket.socket,
        encryption: Encryption | None,
        on_poll: Callable[[int], object],
    ) -> Iterator[SocketCommunicator]:
        """Call the neighbours of lower index, and admit the others. Leaving disconnects them."""
        sockets: dict[int, socket.socket] = {}
        arrivals: queue.SimpleQueue[tuple[int, socket.socket | None]] = queue.SimpleQueue()

        def in_background(step: Callable[..., Any], *arguments: object) -> None:
            """Give each proof a thread, so that a silent caller holds up nothing."""
            threading.Thread(
                target=step, args=(*arguments, encryption, arrivals), daemon=True
            ).start()

        wanted = neighbours(worker_index, len(self.places))
        deadline = time.monotonic() + self.seconds
        try:
            with listener:
                listener.settimeout(_ACCEPT_SECONDS)
                for other in (other for other in wanted if other < worker_index):
                    in_background(self._call, worker_index, other)
                while missing := sorted(wanted - sockets.keys()):
                    on_poll(0)
                    if time.monotonic() > deadline:
                        raise too_late(self.places[missing[0]].name, self.seconds)
                    with contextlib.suppress(OSError):  # nobody has called
                        in_background(self._admit, listener.accept()[0])
                    while not arrivals.empty():
                        other, connection = arrivals.get()
                        sockets[other] = connection or self._raise_unreachable(other)
            names = [place.name for place in self.places]
            yield SocketCommunicator(worker_index, names, sockets, self.seconds, on_poll)
        finally:
            for connection in sockets.values():
                connection.close()

    def _raise_unreachable(self, other: int) -> socket.socket:
        name, host, port = self.places[other]
        raise LostWorkerError(
            f"The worker {name} could not be reached at port {port} of {host}. If a firewall is in "
            "the way, open some ports, and give them in local_listen_port or machines."
        )

    def _call(
        self, worker_index: int, other: int, encryption: Encryption | None, arrivals: Any
    ) -> None:
        """Connect to a worker, which may be slow to answer. Report the socket, or None."""
        with contextlib.ExitStack() as on_failure, contextlib.suppress(*_FAILED_PROOF):
            on_failure.callback(arrivals.put, (other, None))
            _, host, port = self.places[other]
            connection = on_failure.enter_context(
                socket.create_connection((host, port), self.seconds + 1)
            )
            if encryption is not None:
                connection = on_failure.enter_context(
                    encryption.client.wrap_socket(connection, server_hostname=host)
                )
            messages: Any = _Messages(connection)
            answer_challenge(messages, self.secret)
            deliver_challenge(messages, self.secret)
            messages.send_bytes(str(worker_index).encode())
            on_failure.pop_all()
            arrivals.put((other, connection))

    def _admit(
        self, connection: socket.socket, encryption: Encryption | None, arrivals: Any
    ) -> None:
        """Report a caller that knows the secret, with its index. Drop any other."""
        with contextlib.ExitStack() as on_failure, contextlib.suppress(*_FAILED_PROOF):
            on_failure.enter_context(connection).settimeout(_STRANGER_SECONDS)
            if encryption is not None:
                connection = on_failure.enter_context(
                    encryption.server.wrap_socket(connection, server_side=True)
                )
            messages: Any = _Messages(connection)
            deliver_challenge(messages, self.secret)
            answer_challenge(messages, self.secret)
            other = int(messages.recv_bytes(16))
            on_failure.pop_all()
            arrivals.put((other, connection))


class _Messages:
    """Short messages on a blocking socket, with the two methods that the challenge calls."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)

    def send_bytes(self, message: bytes) -> None:
        """Send the length of a message in one byte, and then the message."""
        self._connection.sendall(bytes([len(message)]) + message)

    def recv_bytes(self, _: int) -> bytes:
        """Read one message, and nothing past it."""
        return self._read(self._read(1)[0])

    def _read(self, size: int) -> bytes:
        found = b""
        while len(found) < size:
            if not (more := self._connection.recv(size - len(found))):
                raise EOFError
            found += more
        return found
