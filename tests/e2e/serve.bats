#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; the helpers set the variables
load helpers
load servers
load serve

@test "serve: sandboxes are made, listed, found again, timed and killed, and see nothing of the host" {
	echo private >file
	start_server
	sdk <<-'END'
		const one = await create({ metadata: { job: "a b&c=d%" }, envs: { OWN: "one's" } });
		const two = await create({ metadata: { job: "other" } });
		deepEqual(await listed(), [two.sandboxId, one.sandboxId]);
		deepEqual(await listed({ metadata: { job: "a b&c=d%" } }), [one.sandboxId]);

		const again = await Sandbox.connect(one.sandboxId), info = await again.getInfo();
		deepEqual([info.state, info.memoryMB, info.metadata], ["running", 1024, { job: "a b&c=d%" }]);
		equal(await output(again, 'echo $OWN; [ $PWD = $HOME ] && touch mark; ls'), "one's\nmark");
		equal(await output(two, `echo $OWN; ls; ls -A ${process.cwd()} 2>/dev/null; env | grep E2B; true`), "");

		await two.setTimeout(1000);
		await until(async () => (await listed()).length == 1);
		ok(await one.isRunning() && !await two.isRunning());
		ok(await one.kill() && !await Sandbox.kill(one.sandboxId));
		await rejects(Sandbox.connect(one.sandboxId), e2b.NotFoundError);
		await rejects(one.commands.run("true"), /not running|has ended/);
	END
	has_no_vms
	[[ $(ls -A) == file && ! -s $scratch/serve.log ]]
}

@test "serve: commands have output, input, signals, timeouts, users, folders and terminals" {
	start_server
	sdk <<-'END'
		const sandbox = await create(), { commands, pty } = sandbox;
		await rejects(commands.run("echo é; echo bad >&2; exit 3"), { exitCode: 3, stdout: "é\n", stderr: "bad\n" });
		equal(await output(sandbox, "echo $A $PWD; id -un", { envs: { A: "b" }, cwd: "/etc", user: "root" }), "b /etc\nroot");
		equal((await output(sandbox, "yes | head -c 3000001")).length, 3000001);
		equal(await output(sandbox, "cat"), "");
		await rejects(commands.run("true", { cwd: "/absent" }), /\/absent/);
		await rejects(commands.run("true", { user: "absent" }), /absent/);

		let heard = "";
		const cat = await commands.run("echo first; cat", { background: true, stdin: true, onStdout: (text) => heard += text });
		await until(() => heard == "first\n");
		await commands.sendStdin(cat.pid, "second\n");
		await commands.closeStdin(cat.pid);
		equal((await cat.wait()).stdout, "first\nsecond\n");

		const left = await commands.run("read line; echo $line; sleep inf", { background: true, stdin: true, timeoutMs: 0 });
		await left.disconnect();
		deepEqual((await commands.list()).map((process) => process.pid), [left.pid]);
		const found = await commands.connect(left.pid);
		await commands.sendStdin(left.pid, "still here\n");
		await until(() => found.stdout == "still here\n");
		ok(await commands.kill(left.pid));
		await rejects(found.wait(), { exitCode: 137 });
		ok(!await commands.kill(left.pid));

		await rejects(commands.run("sleep 12345", { timeoutMs: 1000 }), e2b.TimeoutError);
		await until(async () => await output(sandbox, "pgrep -x sleep; true") == "");

		let screen = "";
		const shell = await pty.create({ cols: 91, rows: 21, onData: (data) => screen += Buffer.from(data) });
		await pty.sendInput(shell.pid, Buffer.from("stty size\n"));
		await until(() => screen.includes("21 91"));
		await pty.resize(shell.pid, { cols: 92, rows: 22 });
		await until(async () => (await pty.sendInput(shell.pid, Buffer.from("stty size\n")), screen.includes("22 92")));
		await pty.sendInput(shell.pid, Buffer.from("exit 4\n"));
		await rejects(shell.wait(), { exitCode: 4 });
	END
}

@test "serve: files are written, read, listed, moved, removed and watched, as their user" {
	start_server
	sdk <<-'END'
		const sandbox = await create(), { files } = sandbox, home = await output(sandbox, "pwd");
		const bytes = require("node:crypto").randomBytes(3000000), odd = 'd/a "b" é%22\\.txt';
		equal((await files.write("d/e/bytes", new Blob([bytes]))).path, `${home}/d/e/bytes`);
		ok(bytes.equals(await files.read("~/d/e/bytes", { format: "bytes" })));
		await files.write([{ path: "d/empty", data: "" }, { path: "/home/user/d/lines", data: "\r\n--\r\n" }]);
		await files.write(odd, "odd");
		deepEqual(await Promise.all(["d/empty", "d/lines", odd].map((path) => files.read(path))), ["", "\r\n--\r\n", "odd"]);

		await files.remove(odd);
		deepEqual((await files.list("d", { depth: 2 })).map((entry) => `${entry.name} ${entry.type}`).sort(),
			["bytes file", "e dir", "empty file", "lines file"]);
		const info = await files.getInfo("d/e/bytes");
		deepEqual([info.size, info.permissions, info.owner], [3000000, "-rw-r--r--", await output(sandbox, "id -un")]);
		ok(await files.makeDir("x/y") && !await files.makeDir("x/y"));
		equal((await files.rename("d/e", "x/y/z")).path, `${home}/x/y/z`);
		ok(await files.exists("x/y/z/bytes") && !await files.exists("d/e"));
		await rejects(files.read("absent"), e2b.NotFoundError);
		await rejects(files.read("x"), /directory|folder/);
		await files.write([{ path: "/top/own", data: "" }]);
		await files.write("/top/other", "", { user: "daemon" });
		equal(await output(sandbox, "find /top -user $USER | xargs; stat -c %U /top/other"), "/top /top/own\ndaemon");

		const events = new Set(), watch = await files.watchDir("x", (event) => events.add(`${event.type} ${event.name}`), { recursive: true });
		await sandbox.commands.run("echo text >x/y/new; rm x/y/z/bytes");
		await until(() => ["create y/new", "write y/new", "remove y/z/bytes"].every((event) => events.has(event)));
		await watch.stop();
		await files.remove("x");
		ok(!await files.exists("x"));
		await until(async () => await output(sandbox, "pgrep hutch-files; true") == "");
	END
}

# bats test_tags=rig
@test "serve: a pause keeps the disk and ends the processes, and a port is reached with a token" {
	start_server
	sdk <<-'END'
		const sandbox = await create({ lifecycle: { onTimeout: "pause" }, envs: { OWN: "kept" } });
		await sandbox.files.write("page", "served");
		await sandbox.commands.run("python3 -m http.server -b 127.0.0.1 8000", { background: true });
		const get = (port, headers) => new Promise((resolve) => require("node:http").get(`${process.env.E2B_API_URL}/page`,
			{ headers: { host: sandbox.getHost(port), ...headers } }, async (answer) => resolve(`${answer.statusCode} ${await answer.toArray()}`)));
		const token = { "e2b-traffic-access-token": sandbox.trafficAccessToken };
		await until(async () => await get(8000, token) == "200 served");
		match(await get(8000, {}), /^401/);
		match(await get(49983, token), /^401/);
		match(await get(8001, token), /^502/);

		ok(await sandbox.pause() && !await sandbox.pause());
		deepEqual([await listed({ state: ["paused"] }), await listed({ state: ["running"] })], [[sandbox.sandboxId], []]);
		await sandbox.connect({ requestTimeoutMs: patience });
		equal(await output(sandbox, "cat page; echo $OWN; pgrep python3; echo again >>page"), "servedkept");
		await sandbox.setTimeout(1000);
		await until(async () => (await sandbox.getInfo()).state == "paused");
		await sandbox.connect({ requestTimeoutMs: patience });
		equal(await sandbox.files.read("page"), "servedagain\n");
	END
}

@test "serve: a request narrows the network and cannot widen it, secrets stay out, and each sandbox has its log" {
	local name
	serve_nginx api.test other.test third.test
	TOKEN=$real start_server "${site[@]}" --secret TOKEN@api.test --allow other.test --audit -
	sdk >names <<-'END'
		const reach = "for h in api other third; do curl -fs https://$h.test/page >/dev/null && echo $h; done | xargs";
		for (const [options, reached] of [
			[{}, "api other"],
			[{ network: { allowOut: ["other.test", "third.test"], denyOut: [e2b.ALL_TRAFFIC] } }, "other"],
			[{ network: { allowOut: [e2b.ALL_TRAFFIC], denyOut: ["other.test"] } }, "api"],
			[{ allowInternetAccess: false }, ""],
		]) {
			const sandbox = await create(options);
			equal(await output(sandbox, reach), reached);
			if (reached == "api")
				ok(!(await output(sandbox, 'curl -s -H "Authorization: $TOKEN" https://api.test/page; env')).includes("sk-real"));
			console.log(sandbox.sandboxId);
			await sandbox.kill();
		}
		await rejects(create({ network: { allowOut: ["@npm"], denyOut: [e2b.ALL_TRAFFIC] } }), /write a host/);
	END
	has "$(access_log)" "$real"
	lacks "$(access_log)" third.test
	while read -r name; do
		succeeds log "$name" --denied
		has "$out" third.test
		jq -es --arg name "$name" 'any(.name == $name)' "$scratch/serve.log"
	done <names
}

@test "serve: a template is an image of hutch's or from a listed registry, and never a path" {
	make_root bash
	serve_images REGISTRY_LOG_LEVEL=error
	succeeds image import "$scratch/base.tar" own
	start_server --registry "$address:5000/base"
	ADDRESS=$address TAR=$scratch/base.tar sdk <<-'END'
		for (const template of ["own", `${process.env.ADDRESS}:5000/base`])
			equal(await output(await create({}, template), "echo $FROM_IMAGE"), "yes");
		for (const template of [process.env.TAR, "../base.tar", `${process.env.ADDRESS}:5000/base2`, `${process.env.ADDRESS}:5001/base`])
			await rejects(create({}, template), /there is no template/);
	END
}

@test "serve: every request needs the key or the sandbox's own token, and has limits" {
	local one two token
	start_server --max-sandboxes 3 --total-memory 2G
	ask 401 'key' /sandboxes -d '{}'
	ask 401 'key' /v2/sandboxes -H "X-API-Key: ${E2B_API_KEY}x"
	ask_rightly 403 browser /v2/sandboxes -H 'Origin: http://site.test'
	ask 403 browser /v2/sandboxes -X OPTIONS -H 'Origin: null'
	ask_rightly 201 sandboxID /sandboxes -d '{}'
	read -r one token < <(head -n 1 <<<"$out" | jq -r '"\(.sandboxID) \(.envdAccessToken)"')
	ask_rightly 201 sandboxID /sandboxes -d '{}'
	two=$(head -n 1 <<<"$out" | jq -r .sandboxID)
	ask 204 '' /health -H "E2b-Sandbox-Id: $one" -H "X-Access-Token: $token"
	ask 401 token /health -H "E2b-Sandbox-Id: $two" -H "X-Access-Token: $token"
	ask 401 token /files?path=/etc/passwd -H "E2b-Sandbox-Id: $one"
	ask 401 key "/sandboxes/$one" -H "X-API-Key: $token"

	ask_rightly 429 total-memory /sandboxes -d '{}'
	ask_rightly 204 '' "/sandboxes/$two/pause" -X POST
	ask_rightly 201 sandboxID /sandboxes -d '{}'
	ask_rightly 429 max-sandboxes /sandboxes -d '{}'
	ask_rightly 429 total-memory "/sandboxes/$two/connect" -d '{}'
	ask_rightly 413 'at most' /sandboxes -d '{}' -H 'Content-Length: 5000000'
	ask_rightly 413 'at most' /sandboxes -H 'Transfer-Encoding: chunked' --data-binary @<(head -c 5M /dev/zero)
	ask_rightly 413 'at most' /files?path=big -H "E2b-Sandbox-Id: $one" -d x -H 'Content-Length: 9999999999999'
	ask_rightly 400 JSON /sandboxes -d '{"timeout": 1, "timeout": 2}'
	ask_rightly 400 network /sandboxes -d '{"network": {"denyOut": "other.test"}}'
	ask_rightly 501 volumeMounts /sandboxes -d '{"volumeMounts": [{"name": "/", "path": "/host"}]}'
	ask_rightly 501 'does not support' /templates
	ask_rightly 501 keepMemory "/sandboxes/$one/pause" -d '{"memory": true}'

	python3 - "${E2B_API_URL##*:}" <<-'END'
		import resource, socket, sys
		resource.setrlimit(resource.RLIMIT_NOFILE, (2048, 2048))
		held = [socket.create_connection(("127.0.0.1", int(sys.argv[1]))) for _ in range(1025)]
		held[-1].sendall(b"GET /sandboxes HTTP/1.1\r\n\r\n")
		assert held[-1].recv(12) == b"HTTP/1.1 429"
	END
}

@test "serve: beyond loopback it needs TLS, takes a given key, and its VMs end with it, however it ends" {
	local signal processes
	refuses 'add --tls-cert' serve --listen 0.0.0.0:0
	HUTCH_API_KEY=short refuses 'at least 16' serve --listen 127.0.0.1:0
	make_certificate localhost
	for signal in TERM KILL; do
		HUTCH_API_KEY=e2b_0123456789abcdef start_server --tls-cert "$scratch/server.pem" --tls-key "$scratch/server.key"
		lacks "$(<"$scratch/exports")" KEY
		E2B_API_URL=${E2B_API_URL/127.0.0.1/localhost}
		E2B_SANDBOX_URL=$E2B_API_URL E2B_API_KEY=e2b_0123456789abcdef NODE_EXTRA_CA_CERTS=$scratch/ca.pem sdk <<-'END'
			await (await create()).commands.run("sleep inf", { background: true, timeoutMs: 0 });
		END
		processes=$(pgrep -d , -P "$pid")
		processes+=,$(pgrep -d , -P "$processes")
		kill -"$signal" "$pid"
		await is_gone "$pid"
		await is_gone "$processes"
		has_no_vms
	done
}

# bats test_tags=slow
@test "serve: a file of 1 GiB goes in and out in bounded memory" {
	start_server
	ROUNDS_OF_PATIENCE=10 sdk <<-'END'
		const crypto = require("node:crypto"), piece = crypto.randomBytes(1 << 20), slow = { requestTimeoutMs: 5 * patience };
		const sandbox = await create({ timeoutMs: 10 * patience }), sent = crypto.createHash("md5"), got = crypto.createHash("md5");
		const pieces = Array(1024).fill(piece);
		pieces.forEach((each) => sent.update(each));
		await sandbox.files.write("large", new Blob(pieces), slow);
		for await (const each of await sandbox.files.read("large", { format: "stream", ...slow }))
			got.update(each);
		equal(got.digest("hex"), sent.digest("hex"));
	END
	(($(awk '/^VmHWM/ { print $2 }' "/proc/$pid/status") < 32 * 1024))
}

@test "serve: a WebSocket passes, without the token, and a sandbox's tasks have a limit" {
	start_server
	sdk <<-'END'
		const sandbox = await create(), { once } = require("node:events");
		const server = await sandbox.commands.run(`perl -MIO::Socket::INET -e '$| = 1; $s = IO::Socket::INET->new(LocalPort => 8000, Listen => 1);
			print "up"; $c = $s->accept; print while ($_ = <$c>) ne "\\r\\n";
			print $c "HTTP/1.1 101 \\r\\nConnection: upgrade\\r\\nUpgrade: websocket\\r\\n\\r\\n"; print $c uc <$c>'`, { background: true });
		await until(() => server.stdout);
		const [, socket] = await once(require("node:http").get(process.env.E2B_API_URL, { headers: { host: sandbox.getHost(8000),
			connection: "upgrade", upgrade: "websocket", "e2b-traffic-access-token": sandbox.trafficAccessToken } }), "upgrade");
		socket.write("frame\n");
		equal(`${await once(socket, "data")}`, "FRAME\n");
		const { stdout } = await server.wait();
		ok(stdout.includes("websocket") && !stdout.includes(sandbox.trafficAccessToken));
		await once(socket.resume().end(), "close");

		await rejects(async () => {
			for (let count = 0; count <= 64; count++)
				await sandbox.files.watchDir("/tmp", () => {}, { timeoutMs: 0 });
		}, e2b.RateLimitError);
	END
}
