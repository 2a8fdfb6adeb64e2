"""The workloads. Each takes one contender through one round, and yields samples for its rows."""

from __future__ import annotations

import shutil
import time
from collections.abc import Callable
from contextlib import ExitStack

from contenders import Contender, Hutch
from lab import SHORT_REPEATS, UNTAR, Lab, Samples, check, count_files
from meters import memory_mib, wakeups
from shell import Shell
from starts import emulated, setup, start_cold, starts

IDLE_VMS = 20
SETTLE_SECONDS = 40  # by when the guest has written back what its start has changed
GIT = "git -c safe.directory='*' --no-optional-locks"
CURL = "curl -fsS --http1.1"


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


def copy(lab: Lab, hutch: Hutch) -> Samples:
    """The same files on the guest's disk. A second pass still asks for each file's time of access."""
    options = ["--copy", "--name", "copy", "--read", lab.plan.fixtures]
    with hutch.boot(lab.repository("large"), options=options) as shell:
        shell.run(f"cp {lab.plan.fixtures}/tree.tar /dev/shm && mkdir /var/tmp/disk && "
                  f"{UNTAR} {lab.plan.fixtures}/large.tar -C /var/tmp/disk && sync")
        works = {"status": f"{GIT} status --porcelain", "grep": "! grep -r --exclude-dir=.git absent ."}
        for suffix, folder in (("-disk", "/var/tmp/disk"), ("", lab.repository("large"))):
            shell.run(f"cd {folder}")
            for name, command in works.items():
                shell.run(f"{command} && {command}")
                yield f"copy-{name}{suffix}", shell.time(lab.meters, command, "virtiofs")
            command = f"mkdir tree && {UNTAR} /dev/shm/tree.tar -C tree"
            yield f"copy-untar{suffix}", shell.time(lab.meters, command, "virtiofs")
    hutch.call([hutch.program, "discard", "copy"])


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


def idle(lab: Lab, hutch: Hutch) -> Samples:
    """Each has a shell, and a network, so that all of hutch's processes exist."""
    for _ in range(2):
        hutch.call(hutch.task(lab.workspace(), ["--allow", hutch.host]))
    with ExitStack() as stack:
        shells = [stack.enter_context(hutch.boot(lab.workspace(), lab.server)) for _ in range(IDLE_VMS)]
        for shell in shells:
            shell.run("true")
        yield "idle-memory", {"value": memory_mib(lab.contenders_pids(), None) / IDLE_VMS}
        for shell in shells:
            shell.run(f"{CURL} http://{hutch.host}:{lab.server.port}/short")
        time.sleep(SETTLE_SECONDS)
        pids = lab.contenders_pids()
        before = wakeups(pids)
        time.sleep(lab.plan.idle_seconds)
        for row, first, last in zip(("idle-wakeups", "idle-timers"), before, wakeups(pids)):
            yield row, {"value": (last - first) * 60 / lab.plan.idle_seconds / IDLE_VMS}
        yield "idle-memory-used", {"value": memory_mib(pids, None) / IDLE_VMS}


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
        ("qemu",): [status, trees, network],
        (): [starts, setup, emulated, copy, idle, undo, tls, scale_files, scale_connections, scale_vms],
    }.items()
    for function in functions
}
