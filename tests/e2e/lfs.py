"""lfs.py ADDRESS PORT FOLDER: Git LFS's batch API and basic transfers, behind a proxy that has TLS and logins."""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

store = Path(sys.argv[3])


class Handler(BaseHTTPRequestHandler):
    def body(self):
        return self.rfile.read(int(self.headers["Content-Length"]))

    def reply(self, status, content=b""):
        self.send_response(status)
        self.send_header("Content-Type", "application/vnd.git-lfs+json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def do_POST(self):
        request = json.loads(self.body())
        if not self.path.endswith("/objects/batch"):
            return self.reply(501)
        for item in request["objects"]:
            place = f"https://{self.headers['Host']}{self.path.removesuffix('batch')}{item['oid']}"
            item["actions"] = {request["operation"]: {"href": place}}
        return self.reply(200, json.dumps({"objects": request["objects"]}).encode())

    def do_PUT(self):
        (store / Path(self.path).name).write_bytes(self.body())
        self.reply(200)

    def do_GET(self):
        self.reply(200, (store / Path(self.path).name).read_bytes())


store.mkdir()
ThreadingHTTPServer((sys.argv[1], int(sys.argv[2])), Handler).serve_forever()
