"""Interleaved runs, medians and spread. A module bench_NAME.py defines `run(bench: Bench)`."""

import math
import statistics
from dataclasses import dataclass, field
from typing import Callable, Mapping, Optional, Sequence, Union

from rig.host import Host

Reading = Union[float, Mapping[str, float]]
VALUE = "value"


def number(value: float) -> str:
    """Three digits, or all that come before the point."""
    return f"{value:,.0f}" if abs(value) >= 100 or value == int(value) else f"{value:#.3g}"


@dataclass(frozen=True)
class Figure:
    """One quantity, measured once in each round."""

    values: Sequence[float]

    @property
    def median(self) -> float:
        return statistics.median(self.values)

    @property
    def interval(self) -> tuple[float, float]:
        """Holds the true median with 95% confidence, whatever the distribution (the sign test)."""
        ordered = sorted(self.values)
        count = len(ordered)
        tails = [sum(math.comb(count, k) for k in range(n + 1)) / 2 ** count for n in range(count)]
        outside = sum(tail <= 0.025 for tail in tails)
        return (ordered[outside - 1], ordered[-outside]) if outside else (-math.inf, math.inf)

    def __truediv__(self, other: "Figure") -> "Figure":
        """Round by round, which cancels what drifts slowly."""
        return Figure([a / b for a, b in zip(self.values, other.values, strict=True)])

    def __sub__(self, other: "Figure") -> "Figure":
        return Figure([a - b for a, b in zip(self.values, other.values, strict=True)])

    def __str__(self) -> str:
        """The median, and the quartiles around it."""
        if len(self.values) < 2:
            return number(self.median)
        low, _, high = statistics.quantiles(self.values, n=4, method="inclusive")
        return f"{number(self.median)} ({number(low)} to {number(high)})"


Cell = Union[str, float, Figure]


@dataclass
class Bench:
    host: Host
    rounds: Optional[int] = None  # from the command line; it overrides each module's own
    verdicts: list[tuple[str, str, str, str]] = field(default_factory=list)

    def compare(self, variants: Mapping[str, Callable[[], Reading]], rounds: int = 7,
                cleans_up: bool = True) -> dict[str, dict[str, Figure]]:
        """Runs each variant once a round, in a rotating order. Gives figures[variant][key].

        A variant returns numbers by key, or one number, whose key is VALUE.
        """
        names = list(variants)
        readings: dict[str, list[Mapping[str, float]]] = {name: [] for name in names}
        for turn in range(self.rounds or rounds):
            first = turn % len(names)
            for name in names[first:] + names[:first]:
                reading = variants[name]()
                if cleans_up:
                    self.host.clean_up()
                readings[name].append(reading if isinstance(reading, Mapping) else {VALUE: reading})
        return {name: {key: Figure([reading[key] for reading in taken]) for key in taken[0]}
                for name, taken in readings.items()}

    def table(self, headings: Sequence[str], rows: Sequence[Sequence[Cell]]) -> None:
        """Prints Markdown, as docs/performance.md holds it."""
        print(f"| {' | '.join(headings)} |\n|{'---|' * len(headings)}")
        for row in rows:
            cells = (number(cell) if isinstance(cell, (int, float)) else str(cell) for cell in row)
            print(f"| {' | '.join(cells)} |")
        print(flush=True)

    def figure_table(self, corner: str, figures: Mapping[str, Mapping[str, Figure]]) -> None:
        """A row for each variant, and a column for each key."""
        keys = list(next(iter(figures.values())))
        self.table([corner, *keys], [(name, *row.values()) for name, row in figures.items()])

    def _judge(self, what: str, target: str, figure: Union[float, Figure],
               meets: Callable[[float], bool]) -> None:
        """A target is met only if the whole interval meets it. Verdicts are listed at the end."""
        if isinstance(figure, Figure):
            ends = figure.interval
            measured = f"{number(figure.median)} ({' to '.join(map(number, ends))})"
        else:
            ends, measured = (figure, figure), number(figure)
        self.verdicts.append((what, target, measured,
                              ("MISSED", "unresolved", "met")[sum(map(meets, ends))]))

    def at_most(self, what: str, figure: Union[float, Figure], limit: float) -> None:
        self._judge(what, f"at most {number(limit)}", figure, lambda value: value <= limit)

    def at_least(self, what: str, figure: Union[float, Figure], limit: float) -> None:
        self._judge(what, f"at least {number(limit)}", figure, lambda value: value >= limit)
