"""cutter.py PEM KEY: prints its port, and serves bodies that end with the connection.

It speaks HTTP/1 with or without TLS, and HTTP/2. The path says how the connection ends:
/whole properly, /reset with a reset, and /ragged without TLS's close_notify.
"""

import fcntl
import socket
import socketserver
import ssl
import struct
import sys
import termios
import time

BODY = b"x" * 1_000_000
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain(*sys.argv[1:3])
tls.set_alpn_protocols(["h2", "http/1.1"])


def frame(kind, flags, stream, payload=b""):
    return struct.pack(">I", len(payload))[1:] + struct.pack(">BBI", kind, flags, stream) + payload


def answer_http1(peer):
    reader = peer.makefile("rb")
    path = reader.readline().split()[1].partition(b"?")[0]
    while reader.readline().strip():
        pass
    reader.close()
    peer.sendall(b"HTTP/1.1 200 OK\r\n\r\n" + BODY)
    return path


def answer_http2(peer):
    """It reads only the method: GET, which is one byte, stands for /whole and any other for /reset."""
    with peer.makefile("rb") as reader:
        reader.read(24)
        peer.sendall(frame(4, 0, 0))
        kind = None
        while kind != 1:
            head = reader.read(9)
            kind, block = head[3], reader.read(int.from_bytes(head[:3], "big"))
    is_whole = block[0] == 0x82
    peer.sendall(frame(1, 4, 1, b"\x88\x00\x06padded\x08\t a; b; ") + frame(0, is_whole, 1, b"part"))
    return b"/whole" if is_whole else b"/reset"


class Cutter(socketserver.BaseRequestHandler):
    def handle(self):
        is_tls = self.request.recv(1, socket.MSG_PEEK) == b"\x16"
        peer = tls.wrap_socket(self.request, server_side=True) if is_tls else self.request
        path = (answer_http2 if is_tls and peer.selected_alpn_protocol() == "h2" else answer_http1)(peer)
        while fcntl.ioctl(peer, termios.TIOCOUTQ, bytes(4)) != bytes(4):
            time.sleep(0.01)
        if path == b"/reset":
            peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        elif path == b"/whole" and is_tls:
            peer.unwrap()
        peer.close()


server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Cutter)
print(server.server_address[1], flush=True)
server.serve_forever()
