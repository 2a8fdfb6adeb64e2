"""floods.py NAME: runs in the guest, as root, and uses up what it can. Makes the file "flooded-NAME" when it has."""
import contextlib
import itertools
import os
import pathlib
import resource
import socket
import struct
import subprocess
import sys
import time


def mark():
    pathlib.Path(f"flooded-{sys.argv[1]}").touch()


def each(enough):
    for number in itertools.count():
        if number == enough:
            mark()
        yield number


def forks():
    mark()
    os.execlp("bash", "bash", "-c", "bomb() { while :; do bomb & done; }; bomb 2>/dev/null & exec sleep 1000")


def memory():
    for _ in each(1):
        assert subprocess.run(["tail", "/dev/zero"]).returncode < 0


def disk():
    for _ in each(1):
        assert subprocess.run(["cp", "/dev/zero", "/var/tmp/filler"], stderr=subprocess.DEVNULL).returncode


def output():
    """Nobody reads the first. The supervisor reads the console."""
    subprocess.Popen(["yes"])
    with open("/dev/hvc0", "wb", buffering=0) as console:
        for _ in each(100):
            console.write(b"noise" * 20000)


def names():
    client = socket.socket(type=socket.SOCK_DGRAM)
    client.connect(("198.18.0.1", 53))
    for number in each(70000):
        client.send(struct.pack("!6H", 0, 0, 1, 0, 0, 0) + b"\x08%08d\4wild\4test\0\0\1\0\1" % number)


def connections():
    """The server reads nothing."""
    place, held = (socket.gethostbyname("sink.test"), 7), []
    for _ in each(1500):
        client = socket.socket()
        client.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 64 << 10)
        with contextlib.suppress(OSError):
            client.connect(place)
            held.append(client)
            while True:
                client.send(bytes(256 << 10), socket.MSG_DONTWAIT)


def inodes():
    held = [os.open(f"many/{name}", os.O_RDONLY) for name in os.listdir("many")]
    for number in each(100):
        os.mkdir(f"many/{len(held)}-{os.getpid()}-{number}")


def denials():
    for number in each(3000):
        socket.socket().connect_ex((f"192.0.2.{number % 250 + 1}", number % 60000 + 1))
        with contextlib.suppress(PermissionError):
            os.mkdir(f".claude/{number}")


def segments():
    """Each byte comes before the one before it, so none can be passed on."""
    repair, repair_queue, queue_sequence = 19, 20, 21
    client = socket.create_connection(("sink.test", 7))
    client.setsockopt(socket.SOL_TCP, repair, 1)
    numbers = []
    for queue in 2, 1:
        client.setsockopt(socket.SOL_TCP, repair_queue, queue)
        numbers.append(client.getsockopt(socket.SOL_TCP, queue_sequence) % 2**32)
    (source, port), (target, _) = client.getsockname(), client.getpeername()
    pseudo = socket.inet_aton(source) + socket.inet_aton(target) + struct.pack("!HH", 6, 21)
    raw = socket.socket(type=socket.SOCK_RAW, proto=socket.IPPROTO_TCP)
    mark()
    for offset in range(60000, 0, -2):
        head = struct.pack("!HHIIBBH", port, 7, (numbers[0] + offset) % 2**32, numbers[1], 0x50, 0x10, 1000)
        raw.sendto(head + struct.pack("!H3x", -sum(struct.unpack("!14H", pseudo + head)) % 0xFFFF), (target, 0))
        if offset % 100 == 0:
            time.sleep(0.01)
    time.sleep(1000)


resource.setrlimit(resource.RLIMIT_NOFILE, (100000, 100000))
globals()[sys.argv[1]]()
