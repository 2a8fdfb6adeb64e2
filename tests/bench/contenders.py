"""hutch and its peers behind one interface. Each gets the same image, vCPUs, memory and folder."""

from __future__ import annotations

import os
import socket
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from plan import Plan
from server import Server
from shell import PATIENCE, Shell, Unable

Command = list[Any]


class Contender(ABC):
    name: str
    host: str  # by which a guest reaches the host's loopback
    disk_folder = "/var/tmp"

    def __init__(self, plan: Plan, scratch: Path) -> None:
        self.plan = plan
        self.home = scratch / self.name
        self.home.mkdir()
        self.environment = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": str(self.home)}

    def spawn(self, command: Command, **options: Any) -> subprocess.Popen[bytes]:
        return subprocess.Popen([str(word) for word in command], env=self.environment,
                                stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options)

    def call(self, command: Command, **options: Any) -> str:
        process = self.spawn(command, stdin=subprocess.DEVNULL, **options)
        printed = process.communicate(timeout=PATIENCE)[0].decode(errors="replace")
        if process.returncode:
            raise Unable(f"status {process.returncode}: {printed[-300:]}")
        return printed

    @contextmanager
    def converse(self, command: Command, **options: Any) -> Iterator[Shell]:
        process = self.spawn(command, stdin=subprocess.PIPE, **options)
        yield Shell(process)
        process.communicate(b"exit 0\n", timeout=PATIENCE)

    def make_disk(self) -> Path:
        """A fresh one like hutch's own. A peer is not timed while it is made."""
        disk = self.home / "disk.raw"
        disk.unlink(missing_ok=True)
        self.call(["mke2fs", "-q", "-t", "ext4", "-b", 4096, "-E", "lazy_itable_init=1,nodiscard",
                   "-O", "^has_journal,^resize_inode,sparse_super2", disk, "4G"])
        return disk

    def prepare(self) -> None:
        """What comes before each `run_true` and is not timed."""

    @abstractmethod
    def version(self) -> str: ...

    @abstractmethod
    def run_true(self, workspace: Path) -> None:
        """Boots a VM cold, runs `true` in it, and returns when its command does."""

    @abstractmethod
    @contextmanager
    def boot(self, workspace: Path, server: Server | None = None) -> Iterator[Shell]:
        """A shell in the workspace of a new VM, which can reach `server`."""


class Hutch(Contender):
    name = "hutch"
    host = "passed.test"

    def __init__(self, plan: Plan, scratch: Path) -> None:
        super().__init__(plan, scratch)
        self.environment |= {"XDG_CACHE_HOME": str(plan.cache), "KEY": "a-secret"}
        self.program = plan.fixtures / "hutch"

    def machine(self) -> Command:
        return ["--engine", self.plan.engine, "--cpus", self.plan.cpus, "--memory", f"{self.plan.guest_mib}M",
                "--disk", "4G", "--boot-timeout", "10m", "--quiet"]

    def options(self, workspace: Path) -> Command:
        return [*self.machine(), "--workspace", workspace]

    def version(self) -> str:
        return self.call([self.program, "--version"]).strip()

    def task(self, workspace: Path, options: Sequence[Any], command: Sequence[str] = ("true",)) -> Command:
        return [self.program, "run", *self.options(workspace), *options, "--", *command]

    def run_true(self, workspace: Path, cold: bool = True) -> None:
        self.call(self.task(workspace, ["--no-snapshot"] if cold else []))

    @contextmanager
    def boot(self, workspace: Path, server: Server | None = None,
             options: Sequence[Any] = ()) -> Iterator[Shell]:
        options = [*options]
        if server:
            options += ["--ca-file", server.certificate]
            for name, method in (("passed.test", ""), ("intercepted.test", "GET ")):
                for port in (server.port, server.tls_port):
                    options += ["--resolve", f"{name}:{port}=127.0.0.1:{port}",
                                "--allow", f"{method}{name}:{port}"]
        with self.converse(self.task(workspace, options, ["sh"])) as shell:
            yield shell


class Qemu(Contender):
    """microvm with hutch's kernel. virtiofsd's `auto` caches for a second, as hutch does."""

    name = "qemu"
    host = "10.0.2.2"
    program = "qemu-system-x86_64"

    def __init__(self, plan: Plan, scratch: Path) -> None:
        super().__init__(plan, scratch)
        root = plan.fixtures / "peers/virtiofsd/usr"
        libraries = root / "lib/x86_64-linux-gnu"
        self.virtiofsd: Command = [libraries / "ld-linux-x86-64.so.2", "--library-path", libraries,
                                   root / "libexec/virtiofsd"]
        self.disk = self.make_disk()

    def version(self) -> str:
        return ", ".join(self.call([*program, "--version"]).splitlines()[0]
                         for program in ([self.program], self.virtiofsd))

    def prepare(self) -> None:
        self.disk = self.make_disk()

    @contextmanager
    def share(self, workspace: Path) -> Iterator[Path]:
        """The socket is made here, so QEMU need not wait for virtiofsd to start."""
        path = self.home / "fs.sock"
        path.unlink(missing_ok=True)
        as_root = ["unshare", "--map-root-user"] if os.geteuid() else []
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(path))
            listener.listen()
            server = self.spawn(
                [*as_root, *self.virtiofsd, "--fd", listener.fileno(), "--shared-dir", workspace,
                 "--cache", "auto", "--thread-pool-size", 0, "--sandbox", "none",
                 "--seccomp", "none", "--log-level", "error"],
                stdin=subprocess.DEVNULL, pass_fds=[listener.fileno()])
        yield path
        server.communicate(timeout=PATIENCE)

    @contextmanager
    def ram(self) -> Iterator[int]:
        """QEMU does not align a memfd of its own, so that would get no huge pages."""
        with open(os.memfd_create("ram")) as file:
            yield file.fileno()

    def command(self, share: Path, ram: int, task: str, network: bool) -> Command:
        fixtures, memory = self.plan.fixtures, f"{self.plan.guest_mib}M"
        options = f"""
            -nodefaults -no-user-config -display none -no-reboot -accel kvm -cpu host
            -M microvm,acpi=off,rtc=on,isa-serial=off,memory-backend=ram
            -smp {self.plan.cpus} -m {memory}
            -object memory-backend-file,id=ram,share=on,size={memory},align=2M,mem-path=/dev/fd/{ram}
            -global virtio-mmio.force-legacy=false
            -kernel {fixtures}/vmlinux -initrd {fixtures}/initramfs
            -drive id=image,if=none,format=raw,readonly=on,aio=io_uring,file={fixtures}/root.sqfs
            -drive id=disk,if=none,format=raw,cache=unsafe,aio=io_uring,file={self.disk}
            -device virtio-blk-device,drive=image -device virtio-blk-device,drive=disk
            -chardev socket,id=fs,path={share}
            -device vhost-user-fs-device,chardev=fs,tag=workspace,queue-size=1024
            -netdev user,id=net,ipv6=off,restrict={"off" if network else "on"}
            -device virtio-net-device,netdev=net
            -chardev stdio,id=console,signal=off
            -device virtio-serial-device,max_ports=1 -device virtconsole,chardev=console"""
        # QEMU adds its devices to the end of this, so it cannot hold "--".
        line = ("console=hvc0 quiet loglevel=0 panic=-1 reboot=t no_timer_check swiotlb=noforce "
                "tsc=nowatchdog rcupdate.rcu_expedited=1 sysctl.vm.compaction_proactiveness=0")
        return [self.program, *options.split(), "-append", f"{line} {task}"]

    def run_true(self, workspace: Path) -> None:
        with self.share(workspace) as share, self.ram() as ram:
            printed = self.call(self.command(share, ram, "true", False), pass_fds=[ram])
        if "status 0" not in printed:
            raise Unable(printed[-300:])

    @contextmanager
    def boot(self, workspace: Path, server: Server | None = None) -> Iterator[Shell]:
        self.prepare()
        with self.share(workspace) as share, self.ram() as ram:
            # The console drops what comes before the guest has opened it, so the guest speaks first.
            task = 'sh -c "echo @done 0; exec sh +i"'
            command = self.command(share, ram, task, server is not None)
            with self.converse(command, pass_fds=[ram]) as shell:
                shell.receive()
                if server:
                    shell.run("ip address add 10.0.2.15/24 dev eth0 && ip link set eth0 up")
                yield shell


class Microsandbox(Contender):
    """libkrun with its own kernel. The image is a folder, and a disk is mounted beside it."""

    name = "msb"
    disk_folder = "/disk"

    def __init__(self, plan: Plan, scratch: Path) -> None:
        super().__init__(plan, scratch)
        self.peers = (plan.fixtures / "peers").resolve()
        self.program = self.peers / "microsandbox/bin/msb"

    def version(self) -> str:
        return self.call([self.program, "--version"]).strip()

    def options(self, workspace: Path) -> Command:
        return [self.peers / "root", "--quiet", "--cpus", self.plan.cpus,
                "--memory", f"{self.plan.guest_mib}M", "--workdir", "/mnt",
                "--mount-dir", f"{workspace}:/mnt"]

    def run_true(self, workspace: Path) -> None:
        self.call([self.program, "run", *self.options(workspace), "--no-net", "--", "true"])

    @contextmanager
    def boot(self, workspace: Path, server: Server | None = None) -> Iterator[Shell]:
        self.call([self.program, "create", *self.options(workspace), "--name", "bench", "--replace",
                   "--mount-disk", f"{self.make_disk()}:{self.disk_folder}:fstype=ext4",
                   "--no-net"])
        with self.converse([self.program, "exec", "--stream", "bench", "--", "sh"]) as shell:
            yield shell
        self.call([self.program, "stop", "bench"])
