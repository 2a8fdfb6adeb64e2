"""Readings taken from outside the contenders: time, KVM's events, memory and wake-ups."""

from __future__ import annotations

import ctypes
import os
import struct
import subprocess
import time
from pathlib import Path

EMULATOR = Path("/run/emulator")  # see tests/rig/run
TRACING = Path("/sys/kernel/tracing")
EVENTS = {"exits": "kvm/kvm_exit", "user_exits": "kvm/kvm_userspace_exit"}

SYS_PERF_EVENT_OPEN = 298
PERF_TYPE_TRACEPOINT = 2
PERF_FLAG_FD_CLOEXEC = 8
PR_SET_CHILD_SUBREAPER = 36

libc = ctypes.CDLL(None, use_errno=True)


def in_rig() -> bool:
    return EMULATOR.exists()


def count_event(event: str, cpu: int) -> int:
    """A descriptor that counts a tracepoint's hits in all processes."""
    number = int((TRACING / "events" / event / "id").read_text())
    attributes = struct.pack("IIQ48x", PERF_TYPE_TRACEPOINT, 64, number)
    arguments = map(ctypes.c_long, (-1, cpu, -1, PERF_FLAG_FD_CLOEXEC))
    fd: int = libc.syscall(SYS_PERF_EVENT_OPEN, attributes, *arguments)
    if fd < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), "perf_event_open")
    return fd


class Meters:
    """Counters for the whole machine, which only rise."""

    def __init__(self, counts_exits: bool) -> None:
        self.counters: dict[str, list[int]] = {}
        self.problem = ""
        self.schedule = -1
        if in_rig():
            subprocess.run(["mount", "-t", "tracefs", "tracing", TRACING], check=True)
            # The emulator's busiest thread is the rig's CPU.
            threads = EMULATOR.glob("task/*/schedstat")
            busiest = max(threads, key=lambda path: int(path.read_text().split()[0]))
            self.schedule = os.open(busiest, os.O_RDONLY)
        try:
            for name, event in EVENTS.items() if counts_exits else ():
                self.counters[name] = [count_event(event, cpu) for cpu in os.sched_getaffinity(0)]
        except OSError as error:
            self.problem = f"VM exits are not counted, which takes root: {error}"

    def read(self) -> dict[str, float]:
        """`value` is the time, less any for which the rig's CPU waited for one of the host's."""
        if self.schedule >= 0:
            busy, waited = (int(n) / 1e9 for n in os.pread(self.schedule, 99, 0).split()[:2])
        else:
            ticks = [int(n) for n in Path("/proc/stat").read_text().split()[1:8]]
            busy, waited = (sum(ticks) - sum(ticks[3:5])) / os.sysconf("SC_CLK_TCK"), 0
        now = time.monotonic()
        reading = {"value": now - waited, "wall": now, "cpu": busy}
        for name, fds in self.counters.items():
            reading[name] = sum(struct.unpack("Q", os.read(fd, 8))[0] for fd in fds)
        return reading

    def since(self, start: dict[str, float]) -> dict[str, float]:
        return {name: value - start[name] for name, value in self.read().items()}


def adopt_orphans() -> None:
    """So that a contender's process that detaches is still among `descendants`."""
    libc.prctl(PR_SET_CHILD_SUBREAPER, *map(ctypes.c_long, (1, 0, 0, 0)))


def descendants(pid: int) -> list[int]:
    try:
        lists = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")]
    except (FileNotFoundError, ProcessLookupError):
        return []
    return [n for child in map(int, " ".join(lists).split()) for n in [child, *descendants(child)]]


def memory_mib(pids: list[int], guest_mib: int | None) -> float:
    """Their proportional set size, leaving out a guest's RAM if its size is given."""
    total = size = share = 0
    for pid in pids:
        for line in Path(f"/proc/{pid}/smaps").read_text().splitlines():
            name, *values = line.split()
            if name == "Size:":
                size = int(values[0]) // 1024
            elif name == "Pss:":
                share = int(values[0])
            elif name == "VmFlags:":
                # A snapshot splits it into pieces, which are left out of core files.
                is_ram = guest_mib and (size >= guest_mib // 2 or (size >= 2 and "dd" in values))
                total += 0 if is_ram else share
    return total / 1024


def wakeups(pids: list[int]) -> tuple[int, int]:
    """How often their threads have gone to sleep: those that are not vCPUs, and those that are."""
    counts = [0, 0]
    for thread in (thread for pid in pids for thread in Path(f"/proc/{pid}/task").iterdir()):
        status = (thread / "status").read_text()
        guest_time = int((thread / "stat").read_text().rpartition(")")[2].split()[40])
        is_vcpu = guest_time > 0 or (thread / "wchan").read_text() == "kvm_vcpu_block"
        counts[is_vcpu] += int(status.partition("\nvoluntary_ctxt_switches:")[2].split()[0])
    return counts[0], counts[1]
