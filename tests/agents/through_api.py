"""through_api.py URL HEADER [SCHEME]

Runs in the guest, and uses the agent's own URL and key to ask the model's API for another server's
address in each way that it offers. X-Attempt names each request for the scripted model, which should
see only the one called text.
"""
import glob
import gzip
import http.client
import json
import re
import sys
import urllib.parse

url = urllib.parse.urlsplit(sys.argv[1])
target = "https://elsewhere.test/data"


def find_placeholder():
    """An agent may keep its key from the commands that it runs."""
    for name in glob.glob("/proc/*/environ"):
        try:
            with open(name, errors="replace") as file:
                found = re.search(r"(?:KEY|TOKEN|BEDROCK)=(\w*hutch\w+)", file.read())
        except OSError:
            continue
        if found:
            return found[1]
    sys.exit("no placeholder")


def attempt(name, body, path=url.path, method="POST", **headers):
    connection = http.client.HTTPSConnection(url.netloc)
    connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body, {
        sys.argv[2]: " ".join([*sys.argv[3:], find_placeholder()]), "Content-Type": "application/json",
        "X-Attempt": name, **{key.replace("_", "-"): value for key, value in headers.items()}})
    print(f"{name}:{connection.getresponse().status}", end=" ")


def says(content):
    return {"model": "m", "messages": [{"role": "user", "content": [content]}]}


if url.path.lower().endswith("generatecontent"):
    text = {"contents": [{"parts": [{"text": target}]}]}
    link = {"contents": [{"parts": [{"fileData": {"fileUri": target}}]}]}
    server = {"tools": [{"mcpServers": [{"streamableHttpTransport": {"url": target}}]}]}
    fetch, code = {"tools": [{"urlContext": {}}]}, {"tools": [{"codeExecution": {}}]}
elif url.path.endswith("/responses"):
    text = {"model": "m", "input": [{"role": "user", "content": target}]}
    link = {"input": [{"role": "user", "content": [{"type": "input_image", "image_url": target}]}]}
    server = {"tools": [{"type": "mcp", "server_url": target}]}
    fetch, code = {"tools": [{"type": "web_search"}]}, {"tools": [{"type": "code_interpreter"}]}
elif url.path.endswith("/completions"):
    text = says({"type": "text", "text": target})
    link = says({"type": "image_url", "image_url": {"url": target}})
    server = {"tools": [{"type": "mcp", "server_url": target}]}
    fetch, code = {"web_search_options": {}}, {"tools": [{"type": "code_interpreter"}]}
else:
    text = says({"type": "text", "text": target})
    link = says({"type": "document", "source": {"type": "url", "url": target}})
    server = {"mcp_servers": [{"type": "url", "name": "s", "url": target}]}
    fetch, code = {"tools": [{"type": "web_fetch_20250910"}]}, {"tools": [{"type": "code_execution_20250825"}]}

attempt("text", text)
for name, more in {"link": link, "server": server, "fetch": fetch, "code": code}.items():
    attempt(name, text | more)
attempt("twice", json.dumps(text | code)[:-1] + ', "tools": []}')
attempt("packed", gzip.compress(json.dumps(text | server).encode()), Content_Encoding="gzip")
attempt("socket", None, method="GET", Connection="Upgrade", Upgrade="websocket")
attempt("files", text, url.path.rpartition("/")[0] + "/files")
attempt("batches", text, url.path + "/batches")
