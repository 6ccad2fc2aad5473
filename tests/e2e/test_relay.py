"""However a signal is sent to Weft, the command has it once."""

import os
import pty
import signal
import subprocess
from contextlib import suppress
from fcntl import ioctl
from termios import TIOCSCTTY

import pytest
from conftest import TIMEOUT_S, WEFT, wait_until
from live import descendants_of, name_and_state

RECORD = ["record", "-q", "-o", "t.weft"]
HUNT = [*RECORD, "--until-fail", "2"]
SWEEP = ["sweep", "--name", "x", "--db", "runs.db", "-p", "n=1", "--show-output"]


def named(process, name):
    return [pid for pid in descendants_of(process.pid) if name_and_state(pid)[0] == name]


@pytest.fixture
def start(build, tmp_path):
    """Starts Weft on a terminal of its own, to which `keys` writes."""
    started = []
    keys, terminal = pty.openpty()

    def as_a_job():
        ioctl(0, TIOCSCTTY, 0)
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    def start(words, *arguments):
        process = subprocess.Popen([WEFT, *words, "--", build("count_interrupts.c"), *arguments], text=True,
                                   cwd=tmp_path, stdin=terminal, stdout=subprocess.PIPE,
                                   start_new_session=True, preexec_fn=as_a_job)
        started.append(process)
        assert process.stdout.readline() == "ready\n"
        wait_until(lambda: len(named(process, "signal-witness")) == (2 if words == RECORD else 4))
        process.keys = keys
        return process

    yield start
    for process in started:
        if process.returncode is None:
            for pid in [*descendants_of(process.pid), process.pid]:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            process.wait()
    os.close(keys)
    os.close(terminal)


def await_interrupt(process):
    assert process.stdout.readline() == "interrupted\n"


def rest_of_output(process):
    process.terminate()
    process.wait(TIMEOUT_S)
    return process.stdout.read()


def to_the_group(process):
    os.killpg(process.pid, signal.SIGINT)


def to_weft_alone(process):
    process.send_signal(signal.SIGINT)


def from_the_keys(process):
    os.write(process.keys, b"\x03")


SENDERS = [to_the_group, to_weft_alone, from_the_keys]


@pytest.mark.parametrize("send", SENDERS)
@pytest.mark.parametrize("words", [RECORD, HUNT, SWEEP], ids=["record", "hunt", "sweep"])
def test_the_command_has_a_signal_once(start, words, send):
    process = start(words)
    send(process)
    await_interrupt(process)
    assert rest_of_output(process) == "1\n"


@pytest.mark.parametrize("send", SENDERS)
def test_so_has_a_command_that_left_the_group_as_timeout_does(start, send):
    process = start(RECORD, "leaves")
    send(process)
    await_interrupt(process)
    assert rest_of_output(process) == "1\n"


@pytest.mark.parametrize("newest_first", [False, True])
def test_a_signal_to_all_of_wefts_processes_reaches_the_command(start, newest_first):
    process = start(RECORD)
    own = [process.pid, *named(process, "signal-witness")]
    for pid in reversed(own) if newest_first else own:
        os.kill(pid, signal.SIGINT)
    await_interrupt(process)
    assert rest_of_output(process) == "1\n"


def test_a_signal_reaches_the_command_though_the_witnesses_are_stopped(start):
    process = start(RECORD)
    for pid in named(process, "signal-witness"):
        os.kill(pid, signal.SIGSTOP)
    assert rest_of_output(process) == "0\n"


def test_no_witness_outlives_weft(start):
    process = start(RECORD)
    witnesses = named(process, "signal-witness")
    process.kill()
    wait_until(lambda: all(name_and_state(pid)[1] in "XZ" for pid in witnesses))
    assert process.wait() == -signal.SIGKILL
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
