"""What is measured, and the target for each."""

from __future__ import annotations

from typing import NamedTuple

HUTCH = ("hutch",)
QEMU = ("qemu",)
PEERS = ("qemu", "msb")


class Row(NamedTuple):
    name: str
    experiment: str  # the function of experiments.py that yields it
    title: str
    limit: float | None  # None for a row that only explains or serves another
    against: tuple[str, ...] = ()  # the limit is on the ratio to the best of these, if any
    base: str = ""  # their row, if it is not this one
    unit: str = "s"


ROWS = [
    Row("start-cold", "start_cold", "run -- true, cold boot", 0.5, PEERS),
    Row("start-snapshot", "start_snapshot", "run -- true, snapshot", 0.15, PEERS, "start-cold"),
    Row("exec", "execute", "exec -- true", 0.05, PEERS, "start-cold"),
    Row("status-cold", "status", "git status, cold", 0.7, QEMU),
    Row("status-warm", "status", "git status, warm", 0.7, QEMU),
    Row("untar-cold", "trees", "untar, cold", 0.7, QEMU),
    Row("untar-warm", "trees", "untar, warm", 0.7, QEMU),
    Row("remove-cold", "trees", "rm -r, cold", 0.7, QEMU),
    Row("remove-warm", "trees", "rm -r, warm", 0.7, QEMU),
    Row("share-write", "bulk", "sequential write, share", 1, PEERS),
    Row("share-read", "bulk", "sequential read, share", 1, PEERS),
    Row("disk-read", "disk", "4k random reads, disk", 1, PEERS),
    Row("tcp-down", "network", "TCP download", 1, QEMU),
    Row("tcp-up", "network", "TCP upload", 1, QEMU),
    Row("tcp-short", "network", "short connections", 1, QEMU),
    Row("tls-passed", "tls", "TLS download, passed through", None),
    Row("tls-intercepted", "tls", "TLS download, intercepted", 2, HUTCH, "tls-passed"),
    Row("idle-memory", "idle", "idle: PSS beyond guest RAM", 12, unit="MiB"),
    Row("idle-wakeups", "idle", "idle: wake-ups but for vCPUs", 0, unit="/min"),
    Row("idle-timers", "idle", "idle: wake-ups of vCPUs", None, unit="/min"),
]

for work, label, limit in (("start", "run -- true", 1.05), ("untar", "untar", 1.1), ("remove", "rm -r", 1.3)):
    ROWS += [
        Row(f"undo-{work}-off", "undo", f"{label}, --no-undo", None),
        Row(f"undo-{work}", "undo", f"{label}, with undo", limit, HUTCH, f"undo-{work}-off"),
    ]

for thing in ("files", "connections", "vms"):
    for what, unit in (("time", "s"), ("memory", "MiB")):
        few, experiment = f"scale-{thing}-{what}-few", f"scale_{thing}"
        label = thing.replace("vms", "VMs")
        ROWS += [
            Row(few, experiment, f"few {label}: {what}", None, unit=unit),
            Row(f"scale-{thing}-{what}", experiment, f"10 x {label}: {what}", 12, HUTCH, few, unit),
        ]

BY_NAME = {row.name: row for row in ROWS}
