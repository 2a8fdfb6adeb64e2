"""model.py FOLDER ADDRESS PORT

Speaks the model APIs of Anthropic, OpenAI and Google, also as Bedrock, Azure and Copilot have them,
and their sign-ins, over TLS. A request that offers tools gets the next line of FOLDER/script for its answer:

    shell COMMAND       a call of the agent's shell tool
    write PATH TEXT     of its tool that writes a file
    mcp NAME            of the MCP tool whose name ends so
    say TEXT            the end of the turn

In a line, @ASKED@ stands for the request's URL, its key's header, and the scheme in that.
Each request is a line of JSON in FOLDER/requests.
"""
import base64
import json
import pathlib
import ssl
import struct
import sys
import uuid
import zlib

from aiohttp import WSMsgType, web

folder = pathlib.Path(sys.argv[1])
asked = ""


def record(request, body):
    global asked
    headers = {name.lower(): value for name, value in request.headers.items()}
    for name, value in headers.items():
        if "sk-real-" in value:
            asked = " ".join([f"https://{request.host}{request.rel_url.raw_path}", name, *value.split()[:-1]])
    print(request.method, request.host + request.path, flush=True)
    with open(folder / "requests", "a") as log:
        print(json.dumps({"path": request.path, "headers": headers, "body": body}), file=log)


def next_step(tools):
    steps = (folder / "script").read_text().splitlines()
    if not tools or not steps:
        return "say", "nothing is scripted"
    (folder / "script").write_text("".join(step + "\n" for step in steps[1:]))
    return steps[0].replace("@ASKED@", asked).split(" ", 1)


def make_call(kind, text, tools):
    """The name and arguments of the first of the tools that does it."""
    path, _, content = text.partition(" ")
    known = {
        "shell": {
            "Bash": {"command": text},
            "bash": {"command": text, "description": "A step"},
            "exec_command": {"cmd": text, "login": False, "yield_time_ms": 30000},
            "run_shell_command": {"command": text},
        },
        "write": {
            "Write": {"file_path": path, "content": content},
            "write": {"filePath": path, "content": content},
            "write_file": {"file_path": path, "content": content},
            "create": {"path": path, "file_text": content},
            "apply_patch": f"*** Begin Patch\n*** Add File: {path}\n+{content}\n*** End Patch\n",
        },
        "mcp": {name: {} for name in tools if name.endswith(text)},
    }[kind]
    offered = [(name, known[name]) for name in known if name in tools]
    assert offered, f"no tool for '{kind}' among {tools}"
    return offered[0]


def stream(events):
    lines = [(f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
             for event in events]
    return web.Response(text="".join(lines), content_type="text/event-stream")


def anthropic(body):
    tools = [tool["name"] for tool in body.get("tools", [])]
    kind, text = next_step(tools)
    if kind == "say":
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": text}
    else:
        name, arguments = make_call(kind, text, tools)
        block = {"type": "tool_use", "id": "toolu_" + uuid.uuid4().hex, "name": name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": "msg_" + uuid.uuid4().hex, "type": "message", "role": "assistant",
               "model": body.get("model", "claude"), "content": [], "usage": usage}
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "usage": usage,
         "delta": {"stop_reason": "end_turn" if kind == "say" else "tool_use"}},
        {"type": "message_stop"},
    ]


def bedrock(events):
    """AWS's event stream: each frame has its lengths, typed headers, a payload and two checksums."""
    frames = b""
    headers = b"".join(struct.pack("B", len(name)) + name + struct.pack(">BH", 7, len(value)) + value
                       for name, value in [(b":event-type", b"chunk"), (b":message-type", b"event"),
                                           (b":content-type", b"application/json")])
    for event in events:
        payload = json.dumps({"bytes": base64.b64encode(json.dumps(event).encode()).decode()}).encode()
        frame = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
        frame += struct.pack(">I", zlib.crc32(frame)) + headers + payload
        frames += frame + struct.pack(">I", zlib.crc32(frame))
    return web.Response(body=frames, content_type="application/vnd.amazon.eventstream")


def chat(body):
    tools = [tool[tool["type"]]["name"] for tool in body.get("tools", [])]
    kind, text = next_step(tools)
    message = {"role": "assistant", "content": text}
    if kind != "say":
        name, arguments = make_call(kind, text, tools)
        call = {"index": 0, "id": "call_" + uuid.uuid4().hex, "type": "function",
                "function": {"name": name, "arguments": json.dumps(arguments)}}
        message = {"role": "assistant", "content": None, "tool_calls": [call]}
    choice = {"index": 0, "finish_reason": "stop" if kind == "say" else "tool_calls"}
    whole = {"id": "chatcmpl-" + uuid.uuid4().hex, "created": 1, "model": body.get("model"),
             "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}}
    if not body.get("stream"):
        return web.json_response(whole | {"object": "chat.completion", "choices": [choice | {"message": message}]})
    response = stream([whole | {"object": "chat.completion.chunk", "choices": [choice | {"delta": message}]}])
    response.text += "data: [DONE]\n\n"
    return response


def script_call(kind, text):
    """For Codex, whose one tool runs JavaScript that calls the others."""
    if kind == "mcp":
        return "exec", f"text(await tools[ALL_TOOLS.find(tool => tool.name.endsWith('{text}')).name]({{}}))"
    name, arguments = make_call(kind, text, ["exec_command", "apply_patch"])
    return "exec", f"text(await tools.{name}({json.dumps(arguments)}))"


def openai(body, tools):
    """`tools` keeps those that a WebSocket has offered so far."""
    for offer in [body, *(item for item in body.get("input", []) if "tools" in item)]:
        tools += [tool.get("name", "") for group in offer.get("tools", []) for tool in group.get("tools", [group])]
    response = {"id": "resp_" + uuid.uuid4().hex, "object": "response", "model": body.get("model"), "output": []}
    events = [{"type": "response.created", "response": response}]
    if body.get("generate", True):
        # One that asks for JSON is for the conversation's title.
        kind, text = next_step([] if "format" in body.get("text", {}) else tools)
        item = {"type": "message", "role": "assistant",
                "content": [{"type": "output_text", "text": text, "annotations": []}]}
        if kind != "say":
            name, arguments = script_call(kind, text) if "exec" in tools else make_call(kind, text, tools)
            item = {"name": name, "call_id": "call_" + uuid.uuid4().hex}
            item |= ({"type": "custom_tool_call", "input": arguments} if isinstance(arguments, str)
                     else {"type": "function_call", "arguments": json.dumps(arguments)})
        item |= {"id": "item_" + uuid.uuid4().hex, "status": "completed"}
        events.append({"type": "response.output_item.done", "output_index": 0, "item": item})
        response = response | {"output": [item]}
    return events + [{"type": "response.completed", "response": response | {"status": "completed"}}]


def google(body, streaming):
    tools = [tool["name"] for group in body.get("tools", []) for tool in group.get("functionDeclarations", [])]
    kind, text = next_step(tools)
    part = {"text": text}
    if kind != "say":
        part = {"functionCall": dict(zip(("name", "args"), make_call(kind, text, tools)))}
    answer = {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}
    return stream([answer]) if streaming else web.json_response(answer)


def token():
    claims = {"email": "user@example.test", "exp": 2**32,
              "https://api.openai.com/auth": {"chatgpt_plan_type": "plus", "chatgpt_account_id": "account"}}
    identity = ".".join(base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=")
                        for part in ({"alg": "none"}, claims, "unsigned"))
    return web.json_response({"access_token": "subscription-token", "refresh_token": "refresh-token",
                              "id_token": identity, "expires_in": 86400, "token_type": "Bearer",
                              "scope": "user:inference user:profile"})


# What GitHub tells Copilot CLI of an account.
copilot = {
    "/copilot_internal/user": {
        "login": "user", "copilot_plan": "individual", "access_type_sku": "monthly_subscriber", "chat_enabled": True,
        "is_mcp_enabled": True, "cli_enabled": True,
        "endpoints": {name: f"https://{name}.individual.githubcopilot.com" for name in ("api", "telemetry")}},
    "/models": {"object": "list", "data": [{
        "id": "gpt-5.4", "name": "GPT-5.4", "object": "model", "version": "gpt-5.4", "vendor": "OpenAI",
        "preview": False, "model_picker_enabled": True, "billing": {"is_premium": False, "multiplier": 0},
        "policy": {"state": "enabled", "terms": ""}, "supported_endpoints": ["/responses"],
        "capabilities": {"type": "chat", "family": "gpt-5.4", "tokenizer": "o200k_base",
                         "supports": {"streaming": True, "tool_calls": True},
                         "limits": {"max_context_window_tokens": 128000, "max_prompt_tokens": 111616,
                                    "max_output_tokens": 16384}}}]},
}


async def converse(request):
    socket = web.WebSocketResponse(max_msg_size=0)
    tools = []
    await socket.prepare(request)
    async for message in socket:
        if message.type == WSMsgType.TEXT:
            record(request, message.json())
            for event in openai(message.json(), tools):
                await socket.send_json(event)
    return socket


async def answer(request):
    if request.path.endswith("/responses") and request.method == "GET":
        return await converse(request)
    text = await request.text()
    body = json.loads(text) if text.startswith("{") else text
    record(request, body)
    if request.path.endswith("/messages"):
        return stream(anthropic(body))
    if request.path.endswith("/invoke-with-response-stream"):
        return bedrock(anthropic(body))
    if request.path.endswith("/chat/completions"):
        return chat(body)
    if request.path in copilot:
        return web.json_response(copilot[request.path])
    if request.path.endswith("/responses"):
        return stream(openai(body, []))
    if request.path.lower().endswith("generatecontent"):
        return google(body, ":stream" in request.path)
    if request.path.endswith("/oauth/token"):
        return token()
    return web.json_response({}, status=200 if request.path.endswith("/hello") else 404)


context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(folder / "server.pem", folder / "server.key")
application = web.Application(client_max_size=2**26)
application.router.add_route("*", "/{path:.*}", answer)
web.run_app(application, host=sys.argv[2], port=int(sys.argv[3]), ssl_context=context, print=None)
