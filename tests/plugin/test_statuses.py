import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

GUESTS = """
import ctypes, os, re, subprocess, sys, time
from pathlib import Path
import numpy as np
import harness

def counts(train, n_cells, rng):
    return rng.poisson(1, (n_cells, train.n_vars))

def leave_a_process(name):
    # Detached twice over: in a session of its own, and with no parent left.
    if os.fork() == 0:
        os.setsid()
        sleeper = subprocess.Popen(["sleep", "300"])
        Path(f"{name}-{sleeper.pid}.pid").touch()
        os._exit(0)
    os.wait()

def guest(function):
    return harness.simulator(f"guest_{function.__name__}")(function)

@guest
def raises(train, n_cells, rng):
    print("about to fail")
    raise ValueError("the fit did not converge")

@guest
def hangs(train, n_cells, rng):
    leave_a_process("hangs")
    re.match("(a+)+b", "a" * 99)  # holds the GIL

@guest
def segfaults(train, n_cells, rng):
    leave_a_process("segfaults")
    ctypes.string_at(0)

@guest
def exits(train, n_cells, rng):
    os._exit(0)

@guest
def hoards(train, n_cells, rng):
    hoard = [np.ones(10**7) for _ in range(12)]
    time.sleep(300)

@guest
def forks_hoarders(train, n_cells, rng):
    for _ in range(3):
        if os.fork() == 0:
            hoard = np.ones(25 * 10**6)
            time.sleep(300)
    time.sleep(300)

@guest
def litters(train, n_cells, rng):
    leave_a_process("litters")
    return counts(train, n_cells, rng)

@guest
def nan(train, n_cells, rng):
    return counts(train, n_cells, rng) * np.nan

@guest
def transposes(train, n_cells, rng):
    return counts(train, n_cells, rng).T

@guest
def declines(train, n_cells, rng):
    raise harness.NotApplicable("it needs spike-ins")

@guest
def vandalises(train, n_cells, rng):
    train.X.data[:] = 0
    np.random.seed(1)
    return counts(train, n_cells, rng)

@harness.simulator("guest_uninstalled", requires=["no_such_package"])
def uninstalled(train, n_cells, rng): ...
"""


@pytest.fixture(scope="module")
def guests(module_project):
    module_project.write("conftest.py", GUESTS)
    selection = "properties and (guest_ or real)"
    limits = ["--sc-timeout", "8", "--sc-max-memory", "400M"]
    module_project.result = module_project.run("-k", selection, "--sc-repeats", "1", *limits)
    return module_project


@pytest.mark.parametrize(
    ("name", "status", "reason"),
    [
        ("raises", "error", "ValueError: the fit did not converge"),
        ("hangs", "timeout", "limit of 8 s"),
        ("segfaults", "crashed", "signal 11"),
        ("exits", "crashed", "exited with code 0"),
        ("hoards", "out_of_memory", "limit of 400 MiB"),
        ("forks_hoarders", "out_of_memory", "limit of 400 MiB"),
        ("nan", "invalid_output", "NaN"),
        ("transposes", "invalid_output", "Transpose"),
        ("declines", "not_applicable", "spike-ins"),
        ("uninstalled", "unavailable", "pip install no_such_package"),
    ],
)
def test_each_failure_has_its_status_and_reason(guests, name, status, reason):
    [record] = guests.records(method=f"guest_{name}")
    assert (record["status"], record["scores"]) == (status, {})
    assert reason in record["reason"]


def test_failures_fail_and_the_other_cases_finish(guests):
    guests.result.assert_outcomes(passed=3, failed=8, skipped=2)
    assert "about to fail" in guests.result.text
    assert guests.ranking().loc["guest_raises", ["rank", "score", "ok"]].tolist() == [3, 0, 0]


def test_no_process_is_left(guests):
    pids = [int(file.stem.rpartition("-")[2]) for file in guests.path.glob("*.pid")]
    assert len(pids) == 4
    assert not any(map(psutil.pid_exists, pids))
    [record] = guests.records(method="guest_litters")
    assert record["status"] == "ok"
    assert any("left running were stopped: sleep" in note for note in record["notes"])


def test_a_method_that_changes_its_input_changes_no_later_case(guests):
    guests.run("-k", "properties and real", "--sc-repeats", "1", "--sc-out", "alone")
    assert guests.records("alone")[0]["scores"] == guests.records(method="real")[0]["scores"]


def test_a_missing_package_fails_the_run_that_names_its_method(guests):
    result = guests.run("-k", "properties and guest_uninstalled", "--sc-repeats", "1", "--sc-out", "named")
    assert result.ret == 1
    assert "pip install no_such_package" in result.text


def test_a_limit_in_a_scalability_case_is_a_result(guests):
    result = guests.run(
        "-k", "scalability and guest_hangs and -50-", "--sc-repeats=1", "--sc-timeout=2", "--sc-out=timed"
    )
    assert result.ret == 0
    assert [r["status"] for r in guests.records("timed", method="guest_hangs")] == ["timeout"]
    assert guests.records("timed", method="real")[0]["memray_peak_mib"] > 0


@pytest.mark.parametrize("sent", [signal.SIGKILL, signal.SIGINT])
def test_stopping_pytest_stops_the_method(project, sent):
    project.write("conftest.py", GUESTS)
    command = [sys.executable, "-m", "harness", "run", "-k", "guest_hangs"]
    with subprocess.Popen(
        command, cwd=project.path, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler)
    ) as run:
        while not list(project.path.glob("*.pid")):
            assert run.poll() is None
            time.sleep(0.05)
        time.sleep(0.2)
        tree = psutil.Process(run.pid).children(recursive=True)
        os.kill(run.pid, sent)
    assert len(tree) >= 3
    alive = psutil.wait_procs(tree, timeout=5)[1]
    assert [process for process in alive if process.status() != psutil.STATUS_ZOMBIE] == []
    assert project.records(method="guest_hangs") == []
