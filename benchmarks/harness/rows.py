"""One line of the table, and whether it meets its target."""

import statistics
from dataclasses import dataclass

from benchmarks.harness.drivers import Driver
from benchmarks.harness.sampling import Series


@dataclass(frozen=True)
class Row:
    work: str
    aotc: Series
    peer: Series | None = None
    most: float | None = None  # the target: the highest ratio allowed, or without a peer the highest sample
    driver: Driver | None = None
    is_count: bool = False  # otherwise the samples are seconds

    @property
    def ratio(self) -> float | None:
        return self.aotc.median / self.peer.median if self.aotc.samples and self.peer and self.peer.samples else None

    @property
    def ratio_quartiles(self) -> tuple[float, float]:
        """Of the ratios in each round, for a row that has a ratio."""
        assert self.peer
        ratios = [ours / theirs for ours, theirs in zip(self.aotc.samples, self.peer.samples)]
        low, _, high = statistics.quantiles(ratios, n=4, method="inclusive")
        return low, high

    @property
    def is_met(self) -> bool | None:
        """None without a target, or without the samples to judge it by."""
        figure = self.ratio if self.peer else max(self.aotc.samples, default=None)
        return None if figure is None or self.most is None else figure <= self.most

    @property
    def is_broken(self) -> bool:
        return bool(self.aotc.problem or (self.peer and self.peer.is_wrong))
