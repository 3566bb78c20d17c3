"""The collectives among a training's workers, over sockets that are already connected.

Both take ceil(log2(workers)) steps, by Bruck's algorithm. In a step each worker sends to the one at
some distance after it, in a circle, and receives from the one at that distance before it.
"""

import selectors
import socket
import ssl
import struct
import time
from collections.abc import Callable, Mapping, Sequence

from .._common.communicator import Bytes, Communicator

POLL_SECONDS = 0.2  # between a waiting worker's checks that it is still wanted
_NOT_READY = BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError
# The default, epoll, takes four more system calls for each wait. Windows has only select.
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)


class LostWorkerError(RuntimeError):
    """Another worker has ended its connection, so the cause is to be found there."""


def distances(size: int) -> list[int]:
    """List the distances at which so many workers talk to each other."""
    return [1 << power for power in range((size - 1).bit_length())]


def neighbours(worker_index: int, size: int) -> set[int]:
    """Return the indices of the workers that one of them needs a connection to."""
    return {
        (worker_index + sign * distance) % size for distance in distances(size) for sign in (1, -1)
    }


def too_late(name: str, seconds: float) -> TimeoutError:
    """Build the error for a worker that has kept another waiting."""
    return TimeoutError(
        f"The worker {name} kept the others waiting for over {seconds / 60:g} minutes. Check its "
        "log and its memory; if it is only slow, raise time_out."
    )


class SocketCommunicator(Communicator):
    """One worker's connections to its `neighbours`."""

    def __init__(
        self,
        worker_index: int,
        names: Sequence[str],
        sockets: Mapping[int, socket.socket],
        seconds: float,
        on_poll: Callable[[int], object],
    ) -> None:
        """`names` lists all workers, and `seconds` is how long another one may stay silent.

        `on_poll` gets the number of rounds so far, after each and while waiting. It may raise.
        """
        self.worker_index, self.size, self._names = worker_index, len(names), names
        self._sockets, self._seconds, self._on_poll = sockets, seconds, on_poll
        self.rounds, self._unsent, self._receiver = 0, memoryview(b""), worker_index
        for connection in sockets.values():
            connection.setblocking(False)

    def end_round(self) -> None:
        """Count the round, and report it."""
        self.rounds += 1
        self._on_poll(self.rounds)

    def all_gather(self, block: Bytes) -> list[Bytes]:
        """Double the number of blocks at hand in each step."""
        blocks = [block]  # of this worker and the next ones
        for distance in distances(self.size):
            blocks += self._exchange(blocks[: self.size - distance], -distance)
        return blocks[self.size - self.worker_index :] + blocks[: self.size - self.worker_index]

    def reduce_scatter(self, blocks: list[Bytes], add: Callable[[Bytes, int], None]) -> None:
        """Take the steps of `all_gather` backward, and add what comes in."""
        owners = [(self.worker_index + i) % self.size for i in range(self.size)]
        for distance in reversed(distances(self.size)):
            outgoing = [blocks[owner] for owner in owners[distance : 2 * distance]]
            for owner, block in zip(owners, self._exchange(outgoing, distance), strict=False):
                add(block, owner)

    def _exchange(self, blocks: list[Bytes], distance: int) -> list[Bytes]:
        """Send blocks to the worker at a distance, while as many come from the opposite one."""
        header = struct.Struct(f"<{len(blocks)}Q")
        self._unsent = memoryview(b"".join([header.pack(*map(len, blocks)), *blocks]))
        self._receiver = (self.worker_index + distance) % self.size
        sender = (self.worker_index - distance) % self.size
        lengths = header.unpack(self._receive(sender, header.size))
        received: list[Bytes] = [self._receive(sender, length) for length in lengths]
        while self._unsent:
            if not self._send_some():
                self._wait(None)
        return received

    def _receive(self, sender: int, size: int) -> bytearray:
        """Read so many bytes. Sending goes on meanwhile, or two full buffers would block both."""
        result = bytearray(size)
        missing = memoryview(result)
        while missing:
            has_sent = bool(self._unsent) and self._send_some()
            count = self._attempt(sender, self._sockets[sender].recv_into, missing)
            missing = missing[count:]
            if not (count or has_sent):
                self._wait(sender)
        return result

    def _send_some(self) -> bool:
        count = self._attempt(self._receiver, self._sockets[self._receiver].send, self._unsent)
        self._unsent = self._unsent[count:]
        return count > 0

    def _attempt(self, other: int, transfer: Callable[[memoryview], int], data: memoryview) -> int:
        """Move some bytes. Return how many, which is 0 if the socket is not ready."""
        try:
            if count := transfer(data):
                return count
        except _NOT_READY:
            return 0
        except OSError:
            pass
        raise LostWorkerError(f"The connection to the worker {self._names[other]} ended.")

    def _wait(self, sender: int | None) -> None:
        """Sleep until the sender has more, or what is unsent can go on."""
        events = {} if sender is None else {sender: selectors.EVENT_READ}
        if self._unsent:
            events[self._receiver] = events.get(self._receiver, 0) | selectors.EVENT_WRITE
        deadline = time.monotonic() + self._seconds
        with _Selector() as selector:
            for other, event in events.items():
                selector.register(self._sockets[other], event)
            while not selector.select(POLL_SECONDS):
                self._on_poll(self.rounds)
                if time.monotonic() > deadline:
                    raise too_late(self._names[next(iter(events))], self._seconds)
