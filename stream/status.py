"""A run's figures at one moment, for the terminal, the page and the metrics."""

from dataclasses import dataclass, field

from .feed import FeedStatus


@dataclass(frozen=True)
class OutputStatus:
    name: str
    skipped: int  # records and pictures that it was too slow for, or could not write
    error: str | None  # while it is failing


@dataclass(frozen=True)
class Status:
    sources: list[FeedStatus] = field(default_factory=list)
    outputs: list[OutputStatus] = field(default_factory=list)
    restarts: dict[str, int] = field(default_factory=dict)  # by kind of process

    @property
    def problems(self) -> list[str]:
        cameras = [
            f"{one.name} is {one.state} ({one.reason})" for one in self.sources if one.state in ("stale", "lost")
        ]
        return cameras + [f"{one.name}: {one.error}" for one in self.outputs if one.error]
