"""Sleeps, timers and waits for signals."""

import errno
import signal

import pytest
from conftest import despite_noise

pytestmark = despite_noise


@pytest.fixture
def sleepers(build):
    return build("sleepers.c")


def calls(trace, columns):
    return trace.tuples(f"SELECT {columns} FROM spans WHERE site LIKE '%sleepers.c:%' ORDER BY start")


def test_every_kind_of_sleep_is_a_span_at_least_as_long_as_was_asked(record, sleepers):
    names = "nanosleep usleep thrd_sleep clock_nanosleep poll ppoll select pselect epoll_wait epoll_pwait"
    trace = record(sleepers, "sleeps")
    assert calls(trace, "name, result, dur > 1990000") == [(name, 0, 1) for name in names.split()]


def test_a_signal_cuts_a_sleep_short_as_it_would_untraced(record, sleepers):
    interrupted = ["nanosleep", "clock_nanosleep", "sleep", "pause", "sigsuspend"]
    found = calls(record(sleepers, "interrupted"), "name, result")
    assert found[:-1] == [("setitimer", 0)] + [(name, -errno.EINTR) for name in interrupted]
    assert found[-1][0] == "alarm"


def test_a_wait_for_a_signal_gives_the_signal(record, sleepers):
    found = dict(calls(record(sleepers, "timers"), "name, result"))
    assert [found[name] for name in ("sigwait", "sigwaitinfo", "sigtimedwait")] == [signal.SIGUSR1] * 3


def test_the_calls_on_one_timer_name_the_place_that_made_it(record, sleepers):
    trace = record(sleepers, "timers")
    found = dict(calls(trace, "name, args"))
    timer, descriptor = found["timer_create"], found["timerfd_create"]
    assert timer != descriptor and timer.startswith("timer at timers (sleepers.c:")
    assert found["timer_delete"] == timer
    assert found["timer_settime"] == f"{timer}, in 2.00 ms, every 2.00 ms"
    assert found["timerfd_settime"] == f"{descriptor}, in 2.00 ms, every 2.00 ms"
    assert trace.tuples("SELECT path, bytes FROM io WHERE kind = 'timer'") == [(descriptor, 8)]
