"""What is measured, and the target for each."""

from __future__ import annotations

from typing import NamedTuple

HUTCH = ("hutch",)
QEMU = ("qemu",)
PEERS = ("qemu", "msb")


class Row(NamedTuple):
    name: str
    experiment: str  # the function that yields it
    title: str
    limit: float | None  # None for a row that only explains or serves another
    against: tuple[str, ...] = ()  # the limit is on the ratio to the best of these, if any
    base: str = ""  # their row, if it is not this one
    unit: str = "s"


def over_plain_start(name: str, title: str, limit: float) -> Row:
    return Row(name, "starts", title, limit, HUTCH, "start-snapshot")


ROWS = [
    Row("start-cold", "start_cold", "run -- true, cold boot", 0.5, PEERS),
    Row("start-snapshot", "starts", "run -- true, snapshot", 0.08, PEERS, "start-cold"),
    over_plain_start("start-full", "with a network, a secret and 20,000 files", 1.25),
    over_plain_start("start-setup", "with --setup", 1.5),
    over_plain_start("start-caches", "with --keep-caches", 1.5),
    over_plain_start("start-stopped", "exec in a stopped VM", 1.5),
    over_plain_start("start-docker", "with --docker, unused", 1.5),
    over_plain_start("start-docker-info", "docker info, beyond its own time", 2),
    over_plain_start("start-served", "serve: create, and a first command", 1.3),
    over_plain_start("start-served-bare", "the same without the SDK's login shell", 1.3),
    Row("exec", "starts", "exec -- true", 0.05, PEERS, "start-cold"),
    Row("setup-time", "setup", "making a set-up", 2, HUTCH, "start-cold"),
    Row("setup-bytes", "setup", "stored for a set-up of 1 MiB", 1.05, unit="MiB"),
    Row("emulated-start", "emulated", "emulated: run -- true", None),
    Row("emulated-docker", "emulated", "emulated: with --docker, unused", 1.5, HUTCH, "emulated-start"),
    Row("emulated-setup-time", "emulated", "emulated: making a set-up", 2, HUTCH, "emulated-start"),
    Row("emulated-setup-bytes", "emulated", "emulated: stored for a set-up of 1 MiB", 1.05, unit="MiB"),
    Row("status-cold", "status", "git status, cold", 0.6, QEMU),
    Row("status-warm", "status", "git status, warm", 0.6, QEMU),
    Row("untar-cold", "trees", "untar, cold", 0.6, QEMU),
    Row("untar-warm", "trees", "untar, warm", 0.6, QEMU),
    Row("remove-cold", "trees", "rm -r, cold", 0.6, QEMU),
    Row("remove-warm", "trees", "rm -r, warm", 0.6, QEMU),
    Row("share-write", "bulk", "sequential write, share", 1, PEERS),
    Row("share-read", "bulk", "sequential read, share", 1, PEERS),
    Row("disk-read", "disk", "4k random reads, disk", 1, PEERS),
    Row("tcp-down", "network", "TCP download", 1, QEMU),
    Row("tcp-up", "network", "TCP upload", 1, QEMU),
    Row("tcp-short", "network", "short connections", 1, QEMU),
    Row("tls-passed", "tls", "TLS download, passed through", None),
    Row("tls-intercepted", "tls", "TLS download, intercepted", 2, HUTCH, "tls-passed"),
    Row("idle-memory", "idle", "each of 20 idle VMs: whole memory", 16, unit="MiB"),
    Row("idle-memory-used", "idle", "each, after it has run curl", None, unit="MiB"),
    Row("idle-wakeups", "idle", "each: wake-ups but for vCPUs", None, unit="/min"),
    Row("idle-timers", "idle", "each: wake-ups of vCPUs", None, unit="/min"),
]

for work, label, limit in (("status", "git status", 1.3), ("grep", "grep -r", 1.3), ("untar", "untar", 1.5)):
    ROWS += [
        Row(f"copy-{work}-disk", "copy", f"{label}, guest's disk", None),
        Row(f"copy-{work}", "copy", f"{label}, --copy", limit, HUTCH, f"copy-{work}-disk"),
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
