"""The workloads. Each takes one contender through one round, and yields samples for its rows."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from contenders import Contender, Hutch
from meters import Meters, descendants, memory_mib, wakeups
from plan import Plan
from server import Server
from shell import Shell, Unable

Samples = Iterator[tuple[str, dict[str, float]]]

SHORT_REPEATS = 3
SETTLE_SECONDS = 45  # by when the guest has written back what its start has changed
GIT = "git -c safe.directory='*' --no-optional-locks"
UNTAR = "tar -x --no-same-owner --no-same-permissions -f"
CURL = "curl -fsS --http1.1"


class Lab:
    """What the experiments share."""

    def __init__(self, plan: Plan, scratch: Path) -> None:
        self.plan = plan
        self.scratch = scratch
        self.meters = Meters()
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


def start_cold(lab: Lab, contender: Contender) -> Samples:
    workspace = lab.workspace()
    contender.prepare()
    yield "start-cold", lab.time(lambda: contender.run_true(workspace))


def start_snapshot(lab: Lab, hutch: Hutch) -> Samples:
    workspace = lab.workspace()
    hutch.run_true(workspace, cold=False)
    for _ in range(SHORT_REPEATS):
        yield "start-snapshot", lab.time(lambda: hutch.run_true(workspace, cold=False))


def execute(lab: Lab, hutch: Hutch) -> Samples:
    command = [hutch.program, "exec", "bench", "--", "true"]
    hutch.call([hutch.program, "create", "bench", *hutch.options(lab.workspace())])
    hutch.call(command)
    for _ in range(SHORT_REPEATS):
        yield "exec", lab.time(lambda: hutch.call(command))
    hutch.call([hutch.program, "stop", "bench"])
    hutch.call([hutch.program, "rm", "bench"])


def load_git(shell: Shell) -> None:
    """Cold means the share's caches, so the programs are read from the image beforehand."""
    shell.run("git init -q --template= /dev/shm/r && git -C /dev/shm/r status")


def time_status(lab: Lab, shell: Shell) -> dict[str, float]:
    return shell.time(lab.meters, f"{GIT} status --porcelain", "virtiofs")


def status(lab: Lab, contender: Contender) -> Samples:
    with contender.boot(lab.repository("large")) as shell:
        load_git(shell)
        yield "status-cold", time_status(lab, shell)
        yield "status-warm", time_status(lab, shell)


def trees(lab: Lab, contender: Contender) -> Samples:
    workspace = lab.workspace()
    shutil.copy(lab.plan.fixtures / "tree.tar", workspace)
    lab.unpack("tree.tar", workspace / "tree")
    with contender.boot(workspace) as shell:
        shell.run("mv tree.tar /dev/shm && tar --version && rm --version && mkdir --version")
        for state in ("cold", "warm"):
            sample = shell.time(lab.meters, "rm -r tree", "virtiofs")
            check(not (workspace / "tree").exists(), "the tree is still on the host")
            yield f"remove-{state}", sample
            sample = shell.time(lab.meters, f"mkdir tree && {UNTAR} /dev/shm/tree.tar -C tree",
                                "virtiofs")
            check(count_files(workspace) == lab.plan.tree_files, "files are missing on the host")
            yield f"untar-{state}", sample


def undo(lab: Lab, hutch: Hutch) -> Samples:
    """Whole runs, so that the summary at their end counts. The settings take short turns, since speeds drift."""
    workspace = lab.workspace()
    shutil.copy(lab.plan.fixtures / "tree.tar", workspace)
    hutch.run_true(workspace, cold=False)

    def run(suffix: str, script: str) -> dict[str, float]:
        flags = ["--quiet=no", "--no-undo=yes" if suffix else "--no-undo=no"]
        command = [hutch.program, "run", *hutch.options(workspace), *flags, "--", "sh", "-c", script]
        return lab.time(lambda: hutch.call(command))

    turns = ("", "-off", "-off", "")
    for suffix in turns * SHORT_REPEATS:
        yield f"undo-start{suffix}", run(suffix, "true")
    for suffix in turns:
        sample = run(suffix, f"mkdir tree && {UNTAR} tree.tar -C tree")
        check(count_files(workspace / "tree") == lab.plan.tree_files, "files are missing on the host")
        yield f"undo-untar{suffix}", sample
        sample = run(suffix, "rm -r tree")
        check(not (workspace / "tree").exists(), "the tree is still on the host")
        yield f"undo-remove{suffix}", sample


def bulk(lab: Lab, contender: Contender) -> Samples:
    workspace, mib = lab.workspace(), lab.plan.share_mib
    with contender.boot(workspace) as shell:
        shell.run("dd --version")
        command = f"dd if=/dev/zero of=written bs=1M count={mib} conv=fsync status=none"
        sample = shell.time(lab.meters, command, "virtiofs")
        check((workspace / "written").stat().st_size == mib << 20, "the file is short on the host")
        yield "share-write", sample
    # In another VM, which has none of it in its cache.
    with contender.boot(workspace) as shell:
        shell.run("dd --version")
        command = "dd if=written of=/dev/null bs=1M status=noxfer"
        yield "share-read", shell.time(lab.meters, command, "virtiofs",
                                       f"{mib}+0 records in\n{mib}+0 records out\n")


def disk(lab: Lab, contender: Contender) -> Samples:
    workspace, file = lab.workspace(), f"{contender.disk_folder}/file"
    shutil.copy(lab.plan.fixtures / "random-reads", workspace)
    with contender.boot(workspace) as shell:
        shell.run(f"cp random-reads {contender.disk_folder} && "
                  f"dd if=/dev/zero of={file} bs=1M count={lab.plan.disk_mib} oflag=direct && sync")
        command = f"{contender.disk_folder}/random-reads {file} {lab.plan.disk_reads}"
        yield "disk-read", shell.time(lab.meters, command, "virtio_blk")


def time_download(lab: Lab, shell: Shell, url: str, mib: int) -> dict[str, float]:
    command = f"{CURL} -o /dev/null -w '%{{size_download}}' {url}"
    return shell.time(lab.meters, command, "virtio_net", str(mib << 20))


def time_connections(lab: Lab, shell: Shell, site: str, count: int, options: str = "") -> dict[str, float]:
    command = f"{CURL} {options} '{site}/short?[1-{count}]'"
    return shell.time(lab.meters, command, "virtio_net", "." * count)


def network(lab: Lab, contender: Contender) -> Samples:
    site, mib = f"http://{contender.host}:{lab.server.port}", lab.plan.tcp_mib
    with contender.boot(lab.workspace(), lab.server) as shell:
        shell.run(f"{CURL} {site}/short && truncate -s {mib}M /dev/shm/upload")
        yield "tcp-down", time_download(lab, shell, f"{site}/plain", mib)
        command = f"{CURL} --upload-file /dev/shm/upload {site}/upload"
        sample = shell.time(lab.meters, command, "virtio_net")
        check((lab.server.files / "upload").stat().st_size == mib << 20, "the upload is short")
        (lab.server.files / "upload").unlink()
        yield "tcp-up", sample
        yield "tcp-short", time_connections(lab, shell, site, lab.plan.connections)


def tls(lab: Lab, hutch: Hutch) -> Samples:
    with hutch.boot(lab.workspace(), lab.server) as shell:
        for way in ("passed", "intercepted"):
            site = f"https://{way}.test:{lab.server.tls_port}"
            issuer = shell.run(f"{CURL} -o /dev/null -w '%{{certs}}' {site}/short | grep ^Issuer")
            check(("bench" in issuer) == (way == "passed"), f"the connection was not {way}")
            yield f"tls-{way}", time_download(lab, shell, f"{site}/tls", lab.plan.tls_mib)


def idle(lab: Lab, contender: Contender) -> Samples:
    """With a network that has been used, so that all of hutch's processes exist."""
    with contender.boot(lab.workspace(), lab.server) as shell:
        shell.run(f"{CURL} http://{contender.host}:{lab.server.port}/short")
        time.sleep(SETTLE_SECONDS)
        pids = lab.contenders_pids()
        before = wakeups(pids)
        time.sleep(lab.plan.idle_seconds)
        for row, first, last in zip(("idle-wakeups", "idle-timers"), before, wakeups(pids)):
            yield row, {"value": (last - first) * 60 / lab.plan.idle_seconds}
        yield "idle-memory", lab.overhead()


def scale_files(lab: Lab, hutch: Hutch) -> Samples:
    for suffix, size in (("-few", "small"), ("", "large")):
        with hutch.boot(lab.repository(size)) as shell:
            load_git(shell)
            yield f"scale-files-time{suffix}", time_status(lab, shell)
            yield f"scale-files-memory{suffix}", lab.overhead()


def scale_connections(lab: Lab, hutch: Hutch) -> Samples:
    site = f"http://{hutch.host}:{lab.server.port}"
    with hutch.boot(lab.workspace(), lab.server) as shell:
        shell.run(f"{CURL} {site}/short")
        for suffix, count in (("-few", lab.plan.connections // 10), ("", lab.plan.connections)):
            # Each is answered once and then stays open, until the shell closes them all.
            script = (f"for n in {{1..{count}}}; do "
                      f"exec {{fd}}<>/dev/tcp/{hutch.host}/{lab.server.port} && "
                      f'printf "HEAD /plain HTTP/1.1\\r\\nHost: {hutch.host}\\r\\n\\r\\n" >&$fd && '
                      "read -r _ <&$fd || exit; done; exec sleep inf >/dev/null 2>&1")
            shell.run("bash -c :")
            command = f"mkfifo /dev/shm/done; bash -c '{script}' >/dev/shm/done 2>&1 & cat /dev/shm/done"
            yield f"scale-connections-time{suffix}", shell.time(lab.meters, command, "virtio_net")
            yield f"scale-connections-memory{suffix}", lab.overhead()
            shell.run("kill $! && rm /dev/shm/done")


def scale_vms(lab: Lab, hutch: Hutch) -> Samples:
    """All are started at once. The memory includes what the guests have touched of theirs."""
    for suffix, count in (("-few", 1), ("", 10)):
        workspaces = [lab.workspace() for _ in range(count)]
        with ExitStack() as stack:
            start = lab.meters.read()
            for shell in [stack.enter_context(hutch.boot(workspace)) for workspace in workspaces]:
                shell.run("true")
            yield f"scale-vms-time{suffix}", lab.meters.since(start)
            yield f"scale-vms-memory{suffix}", {"value": memory_mib(lab.contenders_pids(), None)}


# The peers that take part in each. msb's file server caches names for 5 s, which is not equal
# coherence, so it takes no part in work on small files.
EXPERIMENTS: dict[str, tuple[Callable[..., Samples], tuple[str, ...]]] = {
    function.__name__: (function, peers)
    for peers, functions in {
        ("qemu", "msb"): [start_cold, bulk, disk],
        ("qemu",): [status, trees, network, idle],
        (): [start_snapshot, execute, undo, tls, scale_files, scale_connections, scale_vms],
    }.items()
    for function in functions
}
