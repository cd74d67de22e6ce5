"""Where the jobs run: in processes on this machine, or on a Dask cluster."""

import logging
import math
from collections import deque
from collections.abc import Generator, Sequence
from contextlib import suppress
from dataclasses import replace

from multiprocess.connection import Connection, Pipe, wait

from ...stream.child import cause_of_exit, spawn
from ...stream.errors import InputError, PedsightError
from ...stream.extras import require
from ...stream.worker import become_child
from ..cores import MOST_WORKERS
from .job import Job, run_job
from .summary import FileSummary

_ATTEMPTS = 2  # for a file whose worker dies; a second death is taken as the file's doing
_CONNECT_TIMEOUT = 10  # seconds


def _attempt(job: Job) -> FileSummary | PedsightError:
    try:
        return run_job(job)
    except OSError as error:  # reading is guarded within, so this is the output: no later file would fare better
        return PedsightError(f"{job.store.root}: {error.strerror or error}")
    except Exception as error:
        return job.failed(f"{type(error).__name__}: {error}")


def _result(outcome: FileSummary | PedsightError) -> FileSummary:
    if isinstance(outcome, PedsightError):
        raise outcome
    return outcome


def _serve(connection: Connection, is_first: bool) -> None:
    become_child("batch")
    logging.basicConfig(format="pedsight: %(message)s", level=logging.WARNING if is_first else logging.ERROR)
    with suppress(EOFError):
        while True:
            connection.send(_attempt(connection.recv()))


class _Lane:
    def __init__(self, is_first: bool) -> None:
        self.connection, theirs = Pipe()
        self.process = spawn(_serve, theirs, is_first)
        theirs.close()

    def close(self) -> None:
        self.process.kill()
        self.process.join()
        self.connection.close()


def _largest_first(jobs: Sequence[Job]) -> list[tuple[int, Job]]:
    """So that no large file is left to the end, with the other cores idle."""
    sizes = [job.recording.path.stat().st_size if job.recording.path.is_file() else 0 for job in jobs]
    return sorted(zip(sizes, jobs, strict=True), key=lambda pair: -pair[0])


def _with_threads(jobs: Sequence[Job], workers: int) -> list[Job]:
    """A file that is much of the work still to do gets threads, to use the cores that the others will leave idle."""
    planned, remaining = [], 0
    for size, job in reversed(_largest_first(jobs)):
        remaining += size
        planned.append(
            replace(job, threads=min(workers, MOST_WORKERS, math.ceil(2 * workers * size / remaining) if size else 1))
        )
    return planned[::-1]


def run_here(jobs: Sequence[Job], workers: int) -> Generator[FileSummary]:
    """In the order in which they finish. Processes last from file to file, and one that dies is replaced."""
    waiting, busy, idle = (
        deque((job, 1) for job in _with_threads(jobs, workers)),
        dict[_Lane, tuple[Job, int]](),
        list[_Lane](),
    )
    try:
        while waiting or busy:
            while waiting and len(busy) < workers:
                lane = idle.pop() if idle else _Lane(is_first=not busy)
                busy[lane] = waiting.popleft()
                with suppress(OSError):  # it has died, which reading will show
                    lane.connection.send(busy[lane][0])
            ready = wait([lane.connection for lane in busy])
            for lane in [lane for lane in busy if lane.connection in ready]:
                job, attempt = busy.pop(lane)
                try:
                    outcome = lane.connection.recv()
                except (EOFError, OSError):
                    lane.close()
                    if attempt < _ATTEMPTS:
                        waiting.appendleft((job, attempt + 1))
                    else:
                        yield job.failed(f"its worker was {cause_of_exit(lane.process)}")
                else:
                    idle.append(lane)
                    yield _result(outcome)
    finally:
        for lane in (*busy, *idle):
            lane.close()


def run_on_cluster(jobs: Sequence[Job], address: str) -> Generator[FileSummary]:
    """Dask runs a job again if its worker dies. The workers must see the files at the same paths."""
    distributed = require("distributed", "--scheduler", "cluster")
    try:
        client = distributed.Client(address, timeout=_CONNECT_TIMEOUT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"{address}: no Dask scheduler answers there ({error})") from None
    with client:
        futures = {
            client.submit(_attempt, job, pure=False, priority=-n): job
            for n, (_, job) in enumerate(_largest_first(jobs))
        }
        for future in distributed.as_completed(futures, loop=client.loop):
            job = futures.pop(future)
            yield (
                _result(future.result())
                if future.status == "finished"
                else job.failed(f"the cluster gave it up ({future.status})")
            )
            future.release()
