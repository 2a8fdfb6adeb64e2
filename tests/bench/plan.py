"""What one run is to measure, and at what size."""

from __future__ import annotations

import argparse
import os
import re
from pathlib import Path

from meters import in_rig
from rows import BY_NAME, ROWS


class Plan:
    def __init__(self) -> None:
        parser = argparse.ArgumentParser()
        for name in ("fixtures", "cache", "rows", "peers", "engine"):
            parser.add_argument(f"--{name}", required=True)
        parser.add_argument("--rounds", type=int, required=True)
        parser.add_argument("--scale", type=float, required=True)
        given = parser.parse_args()

        self.fixtures = Path(given.fixtures)
        self.cache = Path(given.cache)
        self.rounds: int = given.rounds
        self.engine: str = given.engine
        self.peers: list[str] = [name for name in given.peers.split(",") if name != "none"]
        chosen = [row for row in ROWS if re.search(given.rows, row.name)]
        chosen += [BY_NAME[row.base] for row in chosen if row.base]
        self.experiments = list(dict.fromkeys(row.experiment for row in ROWS if row in chosen))
        if not chosen:
            parser.error("ROWS matches none of: " + " ".join(BY_NAME))
        if not set(self.peers) <= {"qemu", "msb"}:
            parser.error("PEERS takes qemu, msb, both with a comma, or none")
        if self.rounds < 1 or given.scale <= 0:
            parser.error("ROUNDS and SCALE must be above 0")

        def scaled(full: int) -> int:
            return max(10, round(full * given.scale))

        self.cpus = min(len(os.sched_getaffinity(0)), 4)
        self.guest_mib = 1024
        self.scale: float = given.scale
        self.status_files = scaled(20000)
        self.tree_files = scaled(5000)
        self.share_mib = scaled(1024)
        # The rig takes as long for a megabyte as hardware does for a gigabyte.
        speed = 1 if in_rig() else 32
        self.disk_mib = scaled(16 * speed)
        self.disk_reads = scaled(1000 * speed)
        self.tcp_mib = scaled(12 * speed)
        self.tls_mib = scaled(10 * speed)
        self.connections = scaled(200)
        self.idle_seconds = scaled(15)
