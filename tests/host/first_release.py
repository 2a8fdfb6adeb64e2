"""first_release.py SOCKET LOG [LOCK AUDIT_LOG]

Answers on a control socket as a supervisor of control version 1 does, until it is asked to stop.
With the last two it holds the locks that such a supervisor has for a long-lived VM.
"""
import fcntl
import json
import os
import socket
import struct
import sys

STATUS, STOP, PROMPT = range(3)
PATH_MAX = 4096

status = dict(name="old", state="running", long_lived=False, run="20260101-000000-000000000", pid=os.getpid(),
              workspace="/project", image="default", born=1, reset_at=0, refusals=0, timeout_ms=0, root=False,
              ports=[], tasks=[], secrets=[])
prompt = struct.pack(f"?{PATH_MAX}s{PATH_MAX}s128sII4Q", False, b"site.test:443", b"/project", b"bash", 60, 0, 0, 0, 0, 0)

held = [open(path, "w") for path in sys.argv[3:]]
for file in held:
    fcntl.flock(file, fcntl.LOCK_EX)
if held:
    start = dict(version=1, event="start", workspace="/project", command=[], pid=os.getpid(), name="old")
    print(json.dumps(start), file=held[1], flush=True)

listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
listener.bind(sys.argv[1] + ".new")
listener.listen()
os.rename(sys.argv[1] + ".new", sys.argv[1])
with open(sys.argv[2], "w", buffering=1) as log:
    while True:
        with listener.accept()[0] as client:
            request = client.recv(8192)
            version, kind = struct.unpack_from("II", request) if request else (0, None)
            if kind == STATUS:
                client.send(json.dumps(status).encode())
            elif kind == STOP:
                print("stop", file=log)
                break
            elif kind == PROMPT and version == 1:
                client.send(prompt)
                answer = client.recv(1)
                client.send(answer)
                print("answer", answer[0], file=log)
