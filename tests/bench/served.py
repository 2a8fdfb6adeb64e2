"""A client of `hutch serve` that makes the requests of E2B's SDK. Node would take most of the rig's time."""

from __future__ import annotations

import json
import socket
import struct
import subprocess

from contenders import Hutch
from lab import check
from shell import PATIENCE


class Served:
    def __init__(self, hutch: Hutch) -> None:
        command = [hutch.program, "serve", *hutch.machine(), "--listen", "127.0.0.1:0"]
        self.process = hutch.spawn(command, stdin=subprocess.DEVNULL)
        assert self.process.stdout
        line = self.process.stdout.readline().decode()
        check(line.startswith("export "), line)
        variables = dict(word.split("=") for word in line.split()[1:])
        self.port = int(variables["E2B_API_URL"].rpartition(":")[2])
        self.key = variables["E2B_API_KEY"]
        self.sandbox = ""

    def ask(self, request: str, body: bytes = b"", fields: str = "") -> bytes:
        head = f"{request} HTTP/1.1\r\nX-API-Key: {self.key}\r\nContent-Length: {len(body)}\r\n{fields}\r\n"
        with socket.socket() as link:
            link.connect(("127.0.0.1", self.port))
            link.sendall(head.encode() + body)
            answer = link.makefile("rb").read()
        check(answer.startswith(b"HTTP/1.1 2"), repr(answer))
        return answer.partition(b"\r\n\r\n")[2]

    def create_and_run(self, program: str, *arguments: str) -> None:
        self.sandbox = json.loads(self.ask("POST /sandboxes", b"{}"))["sandboxID"]
        start = json.dumps({"process": {"cmd": program, "args": arguments}, "stdin": False}).encode()
        events = self.ask("POST /process.Process/Start", struct.pack(">BI", 0, len(start)) + start,
                          f"E2b-Sandbox-Id: {self.sandbox}\r\nContent-Type: application/connect+json\r\n")
        check(b'"exitCode":0' in events, repr(events))

    def kill(self) -> None:
        self.ask(f"DELETE /sandboxes/{self.sandbox}")

    def close(self) -> None:
        self.process.terminate()
        self.process.communicate(timeout=PATIENCE)
