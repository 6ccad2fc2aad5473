"""Every way into Weft, on shapes that nothing is tuned for, at two sizes a factor of ten apart."""

import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field

from .comparison import Comparison
from .figures import Target, number
from .harness import BILLION, CORES, Harness, remove
from .shapes import SHAPES, Shape
from .tracers import Weft
from .visits import Cost, Door, Refusal, Visit

# Sorting, and tables that outgrow the caches, make ten times the input cost somewhat more than ten times.
MOST_GROWTH = 13
MOST_SHARE_OF_NARROW = 0.2
LEAST_S_TO_JUDGE = 0.2
# A figure this near its limit is measured again. Each size keeps its least time, since noise only adds.
DOUBTED_GROWTH = (12, 40)
DOUBTED_SHARE = (0.15, 0.4)
MOST_TRIES = 3
LEAST_SIZE = 4
LISTED = 8


@dataclass(frozen=True)
class Sample:
    size: int
    cost: Cost


@dataclass(frozen=True)
class Timing:
    what: str
    least: Sample  # it shows what the door costs whatever its input
    small: Sample
    large: Sample

    def own_s(self, sample: Sample) -> float:
        """Without that fixed cost."""
        return (sample.cost.cpu_s - self.least.cost.cpu_s) * sample.size / (sample.size - self.least.size)

    @property
    def time_growth(self) -> float:
        return self.own_s(self.large) / max(self.own_s(self.small), LEAST_S_TO_JUDGE / MOST_GROWTH)

    @property
    def growth(self) -> float:
        return max(self.time_growth, self.large.cost.peak_bytes / self.small.cost.peak_bytes)

    @property
    def text(self) -> str:
        times = f" ({number(self.growth)} times)" if self.own_s(self.large) > LEAST_S_TO_JUDGE else ""
        return f"{self.large.cost}; for a tenth, {self.small.cost}{times}"


@dataclass
class Tour:
    """What one shape has shown."""

    timings: list[Timing] = field(default_factory=list)
    shares: list[tuple[float, str, str]] = field(default_factory=list)  # with the door and the shape
    refusals: list[tuple[str, str]] = field(default_factory=list)


def time_door(door: Door, what: str, visits: Sequence[Visit]) -> Timing:
    for _ in range(MOST_TRIES):
        timing = Timing(what, *(Sample(visit.size, visit.open(door)) for visit in visits))
        if not DOUBTED_GROWTH[0] < timing.time_growth < DOUBTED_GROWTH[1]:
            break
    return timing


def narrow_share(door: Door, visit: Visit) -> float | None:
    """What a thousandth of the run costs, over what all of it does, once the trace is open."""
    if not door.narrow or visit.costs[door.name].cpu_s < LEAST_S_TO_JUDGE:
        return None
    for _ in range(MOST_TRIES):
        opening_s = visit.open(door.opening).cpu_s if door.opening else 0
        whole_s = visit.costs[door.name].cpu_s - opening_s
        if whole_s < LEAST_S_TO_JUDGE:
            return None
        share = max(visit.open(door.narrow).cpu_s - opening_s, 0) / whole_s
        if not DOUBTED_SHARE[0] < share < DOUBTED_SHARE[1]:
            break
    return share


@contextmanager
def visiting(harness: Harness, shape: Shape, sizes: Sequence[int]) -> Iterator[list[Visit]]:
    visits = [Visit(harness, shape.name, size) for size in sizes]
    for visit in visits:
        shape.write(visit)
    yield visits
    for visit in visits:
        remove(visit.harness.scratch)


def take_tour(harness: Harness, shape: Shape) -> Tour:
    size = shape.size // harness.choose(1, 5)
    label = f"{size:,} {shape.name}"
    tour = Tour()
    with visiting(harness, shape, [LEAST_SIZE, size // 10, size]) as visits:
        for door in (door for door in shape.doors(visits[0]) if re.search(harness.doors, door.name)):
            try:
                tour.timings.append(time_door(door, f"{door.name}, {label}", visits))
                if (share := narrow_share(door, visits[-1])) is not None:
                    tour.shares.append((share, door.name, label))
            except Refusal as refusal:
                tour.refusals.append((f"{door.name}, {label}", str(refusal)))
    return tour


def add_faults(bench: Comparison, what: str, faults: Sequence[tuple[str, str]], count: int,
               target: str) -> None:
    bench.add(what, Weft.name, f"{len(faults)} of {count}", Target(target, not faults))
    for door, text in faults:
        bench.add(f"{what}: {door}", Weft.name, text)


def add_timings(bench: Comparison, timings: Sequence[Timing]) -> None:
    is_subset = bool(bench.harness.doors)
    for timing in sorted(timings, key=lambda t: -t.large.cost.cpu_s)[:None if is_subset else LISTED]:
        bench.add(("" if is_subset else "slowest: ") + timing.what, Weft.name, timing.text)
    for timing in sorted(timings, key=lambda t: -t.large.cost.peak_bytes)[:0 if is_subset else LISTED // 2]:
        bench.add(f"most memory: {timing.what}", Weft.name, timing.text)


def doors(bench: Comparison) -> None:
    """Every door, on awkward shapes"""
    harness = bench.harness
    with ThreadPoolExecutor(CORES) as pool:
        tours = list(pool.map(lambda shape: take_tour(harness, shape),
                              [shape for shape in SHAPES if re.search(harness.shapes, shape.name)]))
    timings = [timing for tour in tours for timing in tour.timings]
    add_timings(bench, timings)
    if re.search(harness.doors, "`doctor`"):
        doctor = harness.measure(harness.weft, "doctor")
        bench.add("`doctor`, which has no input", Weft.name,
                  str(Cost(doctor.all_cpu_ns / BILLION, doctor.peak_bytes)))
    add_faults(bench, "outgrow the input",
               [(timing.what, timing.text) for timing in sorted(timings, key=lambda timing: -timing.growth)
                if timing.growth > MOST_GROWTH],
               len(timings), f"at most {MOST_GROWTH} times the time and memory for ten times the input")
    worst = {door: (share, shape) for share, door, shape in sorted(s for tour in tours for s in tour.shares)}
    add_faults(bench, "read past a narrow window",
               [(door, f"up to {share:.0%} of the whole's time, with {shape}")
                for door, (share, shape) in worst.items() if share > MOST_SHARE_OF_NARROW],
               len(worst), f"at most {MOST_SHARE_OF_NARROW:.0%} of the time for a thousandth of the run")
    refusals = [refusal for tour in tours for refusal in tour.refusals]
    add_faults(bench, "refused", refusals, len(timings) + len(refusals), "none")
