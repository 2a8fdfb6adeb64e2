"""What the experiments share."""

from __future__ import annotations

import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path

from meters import Meters, descendants, memory_mib
from plan import Plan
from server import Server
from shell import Unable

Samples = Iterator[tuple[str, dict[str, float]]]

SHORT_REPEATS = 3
UNTAR = "tar -x --no-same-owner --no-same-permissions -f"


class Lab:
    def __init__(self, plan: Plan, scratch: Path) -> None:
        self.plan = plan
        self.scratch = scratch
        self.meters = Meters(plan.engine == "kvm")
        self.own_pids: set[int] = set()

    def workspace(self, archive: str = "") -> Path:
        """A new folder that lasts for this experiment, with that fixture in it."""
        folder = Path(tempfile.mkdtemp(dir=self.scratch, prefix="workspace"))
        if archive:
            self.unpack(archive, folder)
        return folder

    def clear_workspaces(self) -> None:
        for folder in self.scratch.glob("workspace*"):
            subprocess.run(["rm", "-rf", folder], check=True)

    def unpack(self, archive: str, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        subprocess.run([*UNTAR.split(), self.plan.fixtures / archive, "-C", folder], check=True)

    def repository(self, size: str) -> Path:
        """Nothing writes to it, so all rounds share it."""
        if not (self.scratch / size).exists():
            self.unpack(f"{size}.tar", self.scratch / size)
        return self.scratch / size

    @cached_property
    def server(self) -> Server:
        server = Server(self.plan, self.scratch / "server")
        self.own_pids.add(server.process.pid)
        return server

    def contenders_pids(self) -> list[int]:
        return [pid for pid in descendants(os.getpid()) if pid not in self.own_pids]

    def overhead(self) -> dict[str, float]:
        return {"value": memory_mib(self.contenders_pids(), self.plan.guest_mib)}

    def time(self, action: Callable[[], object]) -> dict[str, float]:
        start = self.meters.read()
        action()
        return self.meters.since(start)


def check(condition: bool, problem: str) -> None:
    if not condition:
        raise Unable(problem)


def count_files(folder: Path) -> int:
    return sum(len(files) for _, _, files in os.walk(folder))
