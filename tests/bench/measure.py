"""Runs one engine's experiments, and prints each sample as a line of JSON."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from contenders import Contender, Hutch, Microsandbox, Qemu
from experiments import EXPERIMENTS
from lab import Lab, Samples
from meters import adopt_orphans, descendants, in_rig
from plan import Plan
from rows import ROWS
from shell import Unable
from starts import start_cold


def emit(**record: object) -> None:
    print(json.dumps(record), flush=True)


def end_processes(pids: Callable[[], list[int]]) -> None:
    while left := pids():
        for pid in left:
            with suppress(ProcessLookupError, ChildProcessError):
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)


def conduct(lab: Lab, experiment: Callable[..., Samples], contender: Contender, counts: bool) -> None:
    """Nothing of one experiment is left running to slow the next, even if it has failed."""
    missing = [row.name for row in ROWS if row.experiment == experiment.__name__]
    try:
        for row, sample in experiment(lab, contender):
            missing = [name for name in missing if name != row]
            if counts:
                emit(row=row, contender=contender.name, sample=sample)
    except (Unable, OSError, subprocess.TimeoutExpired) as error:
        for row in missing:
            emit(row=row, contender=contender.name, unable=" ".join(str(error).split()))
    end_processes(lab.contenders_pids)
    lab.clear_workspaces()


def measure(lab: Lab) -> None:
    plan = lab.plan
    contenders: list[Contender] = [kind(plan, lab.scratch) for kind in (Hutch, Qemu, Microsandbox)
                                   if kind is Hutch or (plan.engine == "kvm" and kind.name in plan.peers)]
    own = [name for name in plan.experiments if (name == "emulated") == (plan.engine == "emulated")]
    emit(setting={
        "where": "rig" if in_rig() else "hardware",
        "versions": [contender.version() for contender in contenders],
        "problem": lab.meters.problem,
        **{name: value for name, value in vars(plan).items() if not isinstance(value, Path)},
    })
    # A first start reads the programs and the image into the host's cache.
    for contender in contenders:
        conduct(lab, start_cold, contender, counts=False)
    for round_number in range(plan.rounds):
        for name in own:
            experiment, peers = EXPERIMENTS[name]
            field = [each for each in contenders if each.name in ("hutch", *peers)]
            first = round_number % len(field)
            print(f"round {round_number + 1} of {plan.rounds}: {name}", flush=True)
            for contender in field[first:] + field[:first]:
                conduct(lab, experiment, contender, counts=True)


def main() -> None:
    plan = Plan()
    if plan.engine == "kvm" and not {"vmx", "svm"} & set(Path("/proc/cpuinfo").read_text().split()):
        sys.exit("this CPU reports neither VT-x nor AMD-V; use tests/bench/run")
    adopt_orphans()
    if in_rig():
        # virtiofsd needs QEMU's guest in shared memory, which gets no huge pages by default.
        Path("/sys/kernel/mm/transparent_hugepage/shmem_enabled").write_text("advise")
    # Not /tmp, which may be in memory on a host that has a real disk.
    with tempfile.TemporaryDirectory(dir=os.environ.get("TMPDIR", "/var/tmp")) as scratch:
        try:
            measure(Lab(plan, Path(scratch)))
        finally:
            end_processes(lambda: descendants(os.getpid()))


if __name__ == "__main__":
    main()
