"""What an event costs the thread that emits it."""

from .comparison import Comparison
from .figures import Target, times_faster
from .harness import MILLION
from .lttng import IdleLttng, Lttng, LttngLocks, LttngTracef
from .peers import Barectf, Eztrace, Otf2, Uftrace
from .tracers import IdleWeft, Job, Untraced, Weft


def region(bench: Comparison) -> None:
    """A region's begin or end"""
    events = bench.harness.choose(50, 20) * MILLION
    peers = (Barectf, Otf2, Lttng)
    mean = bench.rounds(Job("region", events), peers=peers)
    bench.add_times("mean", mean, mean.medians(lambda run: run.event_ns), most_reads=1.15)

    tail = bench.rounds(Job("tail", 10 * MILLION), (Weft, Untraced), peers, bench.harness.choose(3, 1))
    bench.add_times("p99.9", tail, tail.medians(lambda run: run.printed["p999_ns"]))
    bench.add_times("worst", tail, tail.maxima(lambda run: run.printed["worst_ns"]))

    idle = bench.rounds(Job("region", 4 * events), (IdleWeft,), (IdleLttng,))
    times_ns = idle.medians(lambda run: run.event_ns)
    bench.add_times("outside a recording", idle, times_ns, Target("under 1 ns", times_ns[Weft.name] < 1))


def note(bench: Comparison) -> None:
    """A note with two integers"""
    job = Job("note", bench.harness.choose(30, 10) * MILLION)
    rounds = bench.rounds(job, peers=(Barectf, Lttng, LttngTracef))
    bench.add_times("mean", rounds, rounds.medians(lambda run: run.event_ns), most_reads=1.3)


def function(bench: Comparison) -> None:
    """A function's entry or exit"""
    rounds = bench.rounds(Job("fib", bench.harness.choose(50, 20) * MILLION), (Weft, Untraced), (Uftrace,))
    times_ns = rounds.medians(lambda run: run.event_ns)
    target = None
    if Uftrace.name in times_ns:
        target = times_faster(times_ns[Uftrace.name] / times_ns[Weft.name], 2.5, Uftrace.name)
    bench.add_times("recursive fib", rounds, times_ns, target)


def lock(bench: Comparison) -> None:
    """An uncontended lock and unlock"""
    job = Job("lock", bench.harness.choose(20, 8) * MILLION)
    rounds = bench.rounds(job, (Weft, Untraced), (LttngLocks, Eztrace))
    pair_ns = rounds.medians(lambda run: 2 * run.event_ns)
    bare_ns = pair_ns.pop(Untraced.name)
    bench.add_times("added to the pair", rounds, {tool: ns - bare_ns for tool, ns in pair_ns.items()},
                    most_reads=3)
    bench.add_times("the pair itself", rounds, {Untraced.name: bare_ns})
