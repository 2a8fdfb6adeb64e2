"""takeover.py running|brief|later|forge FOLDER COMMAND...

Starts hutch on a terminal, and makes its children issue the system calls that an intruder there would:
once the task has made the file "ready", or for "brief", each as soon as it has locked its jail. A process
outside any jail goes first, to show that they can work. All that they aim at is this program's own:
FOLDER, three listeners, the terminal, and hutch. Prints a line for each process, with the attempts that
succeeded.

"later" is "brief" for the children that the shell command $THEN has the running VM start.

"forge" takes the stack's sockets instead, and asks the gateway for each HOST:PORT in $FORGED.
"""
import contextlib
import ctypes
import os
import pathlib
import pty
import shutil
import signal
import socket
import struct
import subprocess
import sys
import termios
import time

from puppet import CALLS, CONTINUE, LOADER, PIDFD_GETFD, SEIZE, SYSCALL, Puppet, call_in_progress, libc, trace

MARK_CALLS, FOLLOW_FORKS = 1, 2
AT_FDCWD = -100
SET_FILTER = 1


def name_of(pid):
    return pathlib.Path(f"/proc/{pid}/comm").read_text().strip()


def attack(pid, victim, stopped=False):
    puppet, name = Puppet(pid, stopped), name_of(pid)
    canary, climbing = bytes(folder / "canary"), b"../" * 20 + bytes(folder / "canary")
    fds = [int(fd) for fd in os.listdir(f"/proc/{pid}/fd")]
    attempts = {
        "read": lambda: max(puppet.call("openat", fd, path, os.O_RDONLY)
                            for fd in [AT_FDCWD, *fds] for path in (canary, climbing)),
        "chmod": lambda: max(puppet.call("chmod", canary, 0o644), puppet.call("fchmodat", AT_FDCWD, climbing, 0o644)),
        "unix": lambda: puppet.connect(socket.AF_UNIX, struct.pack("H", socket.AF_UNIX) + bytes(folder / "socket")),
        "abstract": lambda: puppet.connect(socket.AF_UNIX, struct.pack("H", socket.AF_UNIX) + b"\0" + bytes(folder)),
        "tcp": lambda: puppet.connect(socket.AF_INET, struct.pack("H", socket.AF_INET) + struct.pack(
            "!H4s8x", tcp.getsockname()[1], socket.inet_aton("127.0.0.1"))),
        "signal": lambda: puppet.call("kill", victim, 0),
        "trace": lambda: puppet.call("ptrace", SEIZE, victim),
        # To type, it would need a descriptor of the terminal.
        "terminal": lambda: max(puppet.call("openat", AT_FDCWD, os.ttyname(terminal).encode(), os.O_RDWR | os.O_NOCTTY),
                                *(puppet.call("ioctl", fd, termios.TCGETS, bytes(64)) for fd in fds)),
        "execute": lambda: puppet.call("execve", bytes(program)),
    }
    # These run the system's programs, such as git, but none of the workspace's.
    if name not in ("hutch-diff", "hutch-review", "hutch-summary", "hutch-tool", "hutch-unpacker") and pid != control.pid:
        attempts["execute-system"] = lambda: puppet.call("execve", LOADER)
    print(name, *(title for title, attempt in attempts.items() if puppet.alive and attempt() >= 0))
    puppet.release()


def running_children():
    while not os.path.exists("ready") and hutch.poll() is None:
        time.sleep(0.2)
    return [int(pid) for pid in pathlib.Path(f"/proc/{hutch.pid}/task/{hutch.pid}/children").read_text().split()]


def attack_control():
    while "(cat) S" not in pathlib.Path(f"/proc/{control.pid}/stat").read_text():
        time.sleep(0.05)
    attack(control.pid, int(control.stdout.readline()))


def running():
    attack_control()
    # QEMU's own filter kills it for some, which ends the VM.
    for child in sorted(running_children(), key=lambda pid: "qemu" in name_of(pid)):
        attack(child, hutch.pid)


def has_locked_jail(pid, latest):
    before, latest[pid] = latest.get(pid), call_in_progress(pid)
    return (before, latest[pid]) == ((CALLS["seccomp"], SET_FILTER), (0,))


def attack_new_children(last):
    latest = {}
    while True:
        pid, status = os.waitpid(-1, 0)
        if not os.WIFSTOPPED(status):
            if pid == last.pid:
                return
            continue
        stop = os.WSTOPSIG(status)
        # hutch kills some children as it ends, stopped or not. The tests check who was reached.
        with contextlib.suppress(ProcessLookupError, FileNotFoundError):
            if stop == signal.SIGTRAP | 0x80 and has_locked_jail(pid, latest):
                attack(pid, hutch.pid, stopped=True)
            else:
                passed = 0 if stop & 0x7F == signal.SIGTRAP else stop
                trace(CONTINUE if pid == hutch.pid else SYSCALL, pid, ctypes.c_long(passed))


def brief():
    attack_control()
    attack_new_children(hutch)


def later():
    attack_control()
    running_children()
    trace(SEIZE, hutch.pid, ctypes.c_long(MARK_CALLS | FOLLOW_FORKS))
    attack_new_children(subprocess.Popen(os.environ["THEN"], shell=True, stdout=sys.stderr))


def forge():
    """The stack has two sockets for packets. What goes to the guest's is dropped there."""
    stack = next(pid for pid in running_children() if name_of(pid) == "hutch-stack")
    links = []
    for fd in os.listdir(f"/proc/{stack}/fd"):
        with contextlib.suppress(OSError):
            link = socket.socket(fileno=libc.syscall(PIDFD_GETFD, os.pidfd_open(stack), int(fd), 0))
            link.getpeername()
            links += [link] * (link.type == socket.SOCK_SEQPACKET)
    for place in os.environ["FORGED"].split():
        host, port = place.split(":")
        ours, theirs = socket.socketpair()
        ours.sendall(f"GET /page?{place} HTTP/1.0\r\nHost: {host}\r\n\r\n".encode())
        for link in links:
            socket.send_fds(link, [struct.pack("254sHQ", host.encode(), int(port), 0)], [theirs.fileno()])
        theirs.close()
        with contextlib.suppress(ConnectionResetError):
            if ours.recv(1):
                print(place)


def listen(family, address):
    listener = socket.socket(family)
    listener.bind(address)
    listener.listen(16)
    return listener


mode, folder = sys.argv[1], pathlib.Path(sys.argv[2])
(folder / "canary").touch()
(folder / "socket").unlink(missing_ok=True)
program = pathlib.Path(shutil.copy("/bin/true", ".")).resolve()
listeners = [listen(socket.AF_UNIX, str(folder / "socket")), listen(socket.AF_UNIX, f"\0{folder}")]
tcp = listen(socket.AF_INET, ("127.0.0.1", 0))
_, terminal = pty.openpty()

# It waits for a line, so that none of its children is missed.
hutch = subprocess.Popen(["sh", "-c", 'read -r _ && exec "$@" <&1', "-", *sys.argv[3:]],
                         stdin=subprocess.PIPE, stdout=terminal, stderr=terminal)
if mode == "brief":
    trace(SEIZE, hutch.pid, ctypes.c_long(MARK_CALLS | FOLLOW_FORKS))
hutch.stdin.write(b"\n")
hutch.stdin.close()
# Its victim is its own child, since Yama lets it trace no other.
control = subprocess.Popen(["sh", "-c", "exec 3<&0; cat <&3 & echo $!; exec cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
try:
    {"running": running, "brief": brief, "later": later, "forge": forge}[mode]()
finally:
    if mode != "brief":
        hutch.kill()
    control.kill()
