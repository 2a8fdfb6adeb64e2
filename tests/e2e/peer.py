"""peer.py ADDRESS PORT: server-sent events and a WebSocket, which nginx cannot make by itself."""

import base64
import collections
import hashlib
import http.server
import sys
import threading

released = collections.defaultdict(threading.Event)


class Peer(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        path, _, query = self.path.partition("?")
        getattr(self, path.rpartition("/")[2])(query)

    def events(self, name):
        self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n\r\ndata: first\n\n")
        released[name].wait()
        self.wfile.write(b"data: second\n\n")

    def release(self, name):
        released[name].set()
        self.wfile.write(b"HTTP/1.0 204 No Content\r\n\r\n")

    def socket(self, _):
        """Answers one short message with the same in capitals, and the Authorization header."""
        key = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        accept = base64.b64encode(hashlib.sha1(key.encode()).digest())
        self.wfile.write(
            b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
            b"Sec-WebSocket-Accept: " + accept + b"\r\n\r\n"
        )
        size = self.rfile.read(2)[1] & 0x7F
        mask = self.rfile.read(4)
        text = bytes(byte ^ mask[i % 4] for i, byte in enumerate(self.rfile.read(size)))
        reply = text.upper() + b" " + self.headers["Authorization"].encode()
        self.wfile.write(bytes([0x81, len(reply)]) + reply)


http.server.ThreadingHTTPServer((sys.argv[1], int(sys.argv[2])), Peer).serve_forever()
