"""A child process, as the supervisor sees it."""

import os
import shutil
import signal
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager, suppress

import zmq
from multiprocess import resource_tracker
from multiprocess.context import SpawnProcess

from .messages import Frame, Message, decode, encode
from .worker import Link, child_main

# Each process is one lane of the pipeline; a library's own threads would only compete with the others.
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


@contextmanager
def _inheritance() -> Iterator[None]:
    """Children start with Ctrl-C and SIGTERM blocked: both reach the whole group, and the supervisor must finish."""
    resource_tracker.ensure_running()  # it unblocks those signals when it starts
    added = {name: value for name, value in _ONE_THREAD.items() if name not in os.environ}
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            del os.environ[name]
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


class Peer(ABC):
    """The far end of one of the supervisor's sockets."""

    def __init__(self, name: str, poller: zmq.Poller) -> None:
        self.name, self._poller = name, poller
        self.running = self.ready = False
        self.job: Frame | None = None
        self.waited = 0.0  # seconds for which an answer has been due
        self.restarts = 0

    @abstractmethod
    def start(self) -> None: ...

    def _listen_at(self, address: str) -> None:
        self.socket = zmq.Context.instance().socket(zmq.PAIR)
        self.socket.linger = 0
        self.socket.bind(address)
        self._poller.register(self.socket, zmq.POLLIN)
        self.running, self.waited = True, 0.0

    def mark_ready(self) -> None:
        self.ready = True

    def send(self, message: Message) -> None:
        with suppress(zmq.Again):  # it has died, which `cause_of_death` will tell
            self.socket.send(encode(message), zmq.NOBLOCK)

    def messages(self) -> Iterator[Message]:
        while self.running and self.socket.get(zmq.EVENTS) & zmq.POLLIN:  # pyright: ignore[reportOperatorIssue]
            self.waited = 0.0
            yield decode(self.socket.recv())

    def cause_of_death(self, events: Container[object]) -> str | None:
        return None

    def stop(self) -> None:
        """Once this returns, it touches no slot again."""
        if self.running:
            self.running = self.ready = False
            self._poller.unregister(self.socket)
            self.socket.close()


class Child(Peer):
    """Each start has a socket of its own, so nothing that a dead process said can reach its replacement."""

    def __init__(self, name: str, work: Callable[[Link], None], poller: zmq.Poller) -> None:
        super().__init__(name, poller)
        self._work = work

    def start(self) -> None:
        self._folder = tempfile.mkdtemp(prefix="pedsight-")  # private to this user
        self._process = SpawnProcess(target=child_main, args=(self.name, self._folder, self._work), daemon=True)
        with _inheritance():
            self._process.start()
        self._poller.register(self._process.sentinel, zmq.POLLIN)
        self._listen_at(f"ipc://{self._folder}/socket")  # long before the child has loaded enough to connect

    def mark_ready(self) -> None:
        super().mark_ready()
        shutil.rmtree(self._folder, ignore_errors=True)  # the connection stays, and a kill leaves nothing on disk

    def cause_of_death(self, events: Container[object]) -> str | None:
        if not self.running or self._process.sentinel not in events:
            return None
        self._process.join()
        code = self._process.exitcode or 0
        return f"killed by {signal.Signals(-code).name}" if code < 0 else f"exited with status {code}"

    def stop(self) -> None:
        """Children hold nothing that needs saving."""
        if self.running:
            self._poller.unregister(self._process.sentinel)
            self._process.kill()
            self._process.join()
            self._process.close()
            shutil.rmtree(self._folder, ignore_errors=True)
        super().stop()
