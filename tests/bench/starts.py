"""The experiments on how long a task takes to start."""

from __future__ import annotations

import uuid
from pathlib import Path

from contenders import Command, Contender, Hutch
from lab import SHORT_REPEATS, Lab, Samples, check
from served import Served

SDK_TRUE = ["/bin/bash", "-l", "-c", "true"]
DOCKER_INFO = ["docker", "info", "--format", "{{.Driver}}"]


def start_cold(lab: Lab, contender: Contender) -> Samples:
    workspace = lab.workspace()
    contender.prepare()
    yield "start-cold", lab.time(lambda: contender.run_true(workspace))


def minus(whole: dict[str, float], part: dict[str, float]) -> dict[str, float]:
    return {name: value - part[name] for name, value in whole.items()}


def list_starts(lab: Lab, hutch: Hutch, empty: Path) -> dict[str, Command]:
    script = lab.scratch / "standing-setup"
    script.write_text("echo made >~/by-setup\n")
    network = ["--allow", "passed.test", "--secret", "KEY@intercepted.test"]
    return {
        "start-snapshot": hutch.task(empty, []),
        "start-full": hutch.task(lab.repository("full"), network),
        "start-setup": hutch.task(empty, ["--setup", script]),
        "start-caches": hutch.task(empty, ["--keep-caches"]),
        "start-docker": hutch.task(empty, ["--docker"]),
        "start-stopped": [hutch.program, "exec", "bench", "--", "true"],
    }


def starts(lab: Lab, hutch: Hutch) -> Samples:
    """They take short turns, since speeds drift. Two starts make a snapshot and its working set."""
    empty = lab.scratch / "empty"
    warming = 0 if empty.exists() else 2
    if warming:
        empty.mkdir()
        hutch.call([hutch.program, "create", "bench", *hutch.options(empty)])
        hutch.call([hutch.program, "stop", "bench"])
    commands, served = list_starts(lab, hutch, empty), Served(hutch)
    for turn in range(-warming, SHORT_REPEATS):
        samples = {row: lab.time(lambda: hutch.call(command)) for row, command in commands.items()}
        samples["exec"] = lab.time(lambda: hutch.call(commands["start-stopped"]))
        hutch.call([hutch.program, "stop", "bench"])
        for row, command in (("start-served", SDK_TRUE), ("start-served-bare", ["true"])):
            samples[row] = lab.time(lambda: served.create_and_run(*command))
            served.kill()
        yield from samples.items() if turn >= 0 else ()
    served.close()

    whole = lab.time(lambda: hutch.call(hutch.task(empty, ["--docker"], DOCKER_INFO)))
    with hutch.boot(empty, options=["--docker"]) as shell:
        check(shell.run(" ".join(DOCKER_INFO)) == "overlay2\n", "dockerd does not answer")
        yield "start-docker-info", minus(whole, lab.time(lambda: shell.run(" ".join(DOCKER_INFO))))


def count_stored(hutch: Hutch) -> float:
    return int(hutch.call(["du", "-s", "-B1", hutch.home / ".local/share"]).split()[0]) / 2 ** 20


def setup(lab: Lab, hutch: Hutch, prefix: str = "") -> Samples:
    """The first run, less the task's own start. The script's time is too short to take off."""
    workspace, script = lab.workspace(), lab.scratch / "setup"
    script.write_text(f"head -c 1M /dev/urandom >~/{uuid.uuid4()}\n")
    (hutch.home / ".local/share").mkdir(parents=True, exist_ok=True)
    plain = hutch.task(workspace, [])
    hutch.call(plain)
    before = count_stored(hutch)
    first = lab.time(lambda: hutch.call(hutch.task(workspace, ["--setup", script])))
    yield f"{prefix}setup-time", minus(first, lab.time(lambda: hutch.call(plain)))
    yield f"{prefix}setup-bytes", {"value": count_stored(hutch) - before}


def emulated(lab: Lab, hutch: Hutch) -> Samples:
    workspace = lab.workspace()
    for row, flags in (("emulated-start", []), ("emulated-docker", ["--docker"])):
        yield row, lab.time(lambda: hutch.call(hutch.task(workspace, flags)))
    yield from setup(lab, hutch, "emulated-")
