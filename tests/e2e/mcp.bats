#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; the helpers set the variables
# shellcheck disable=SC2030,SC2031 # each test has its own variables
load helpers
load servers

# connect ARG...: the SDK's client starts hutch with these, whose process becomes $pid.
connect() {
	rm -f "$scratch"/{requests,replies}
	mkfifo "$scratch"/{requests,replies}
	NODE_PATH=$(echo "$XDG_CACHE_HOME"/hutch/mcp-sdk-*/node_modules) node "$top/tests/e2e/mcp-client.js" \
		"$hutch" "$@" <"$scratch/requests" >"$scratch/replies" 2>"$scratch/client.log" 3>&- &
	client=$!
	exec 7>"$scratch/requests" 8<"$scratch/replies"
	receive
	pid=$(jq .pid <<<"$reply")
	background+=("$client" "$pid")
}

disconnect() {
	exec 7>&-
	wait "$client"
	await is_gone "$pid"
}

# Sets $reply, and for a tool's result $text.
receive() {
	reply=$(timeout "$patience" head -n 1 <&8)
	printf 'reply: %.1500s\n' "$reply"
	text=$(jq -r '.content[0].text' <<<"$reply")
}

# send TOOL ARGUMENTS: these are an expression for jq.
send() {
	jq -nc "[\"callTool\", {name: \"$1\", arguments: $2}]" >&7
}

works() {
	send "$@" && receive && [[ $reply == *'"isError":false'* ]]
}

# fails TEXT TOOL ARGUMENTS
fails() {
	send "${@:2}" && receive && [[ $reply == *'"isError":true'* ]] && has "$text" "$1"
}

# Sets `site` to options that lead two names to a server, and allow one.
serve_sites() {
	serve_http
	site=(--allow site.test --resolve "site.test:80=$address:8080,other.test:80=$address:8080")
	echo rules >CLAUDE.md
	echo private >"$HOME/private"
}

@test "MCP: the tools read, write, edit and search in the guest, under the policy" {
	local supervisor
	serve_sites
	echo shared >"$HOME/reference"
	echo hidden-value >.env
	ln -s ../private link
	ln -s program alias
	printf 'one\r\ntwo two\r\n' | install -m 755 /dev/stdin program
	seq 20000 >long
	connect mcp "${machine[@]}" "${site[@]}" --hide .env --read "$HOME/reference" --report report.json
	echo '["listTools"]' >&7
	receive
	[[ $(jq -r '.tools[].name' <<<"$reply" | xargs) == 'run read write edit search' ]]

	works write '{path: "new/a b", content: ("é\u0000\n" * 100000)}'
	cmp 'new/a b' <(perl -e 'print "é\0\n" x 100000')
	works read '{path: "long", offset: 7, limit: 2}'
	[[ $text == $'7\t7\n8\t8\nhutch: there is more; go on with offset 9' ]]
	works read '{path: "long"}'
	[[ $text == *$'\t'$((${text##* } - 1))$'\nhutch: there is more'* && $text != *truncated* ]]
	fails 'ends at line 20000' read '{path: "long", offset: 20001}'
	fails 'not a plain file' read '{path: "/dev/zero"}'
	fails 'more than once' edit '{path: "program", old_string: "two", new_string: "2"}'
	fails CRLF edit '{path: "program", old_string: "one\n", new_string: "1"}'
	works edit '{path: "alias", old_string: "one", new_string: "$1"}'
	works edit '{path: "program", old_string: "two", new_string: "2", replace_all: true}'
	[[ $(<program) == $'$1\r\n2 2\r' && -x program && -L alias ]]
	works search '{pattern: "^1999[89]$|RULES|-value", ignore_case: true}'
	[[ $(sort <<<"$text" | xargs) == './CLAUDE.md:1:rules ./long:19998:19998 ./long:19999:19999' ]]
	works search '{pattern: "rules", glob: "*.c"}'
	has "$text" 'nothing matches'
	fails 'unclosed group' search '{pattern: "("}'

	fails 'refused a change to CLAUDE.md' write '{path: "CLAUDE.md", content: "planted"}'
	fails 'refused a change to .mcp.json' write '{path: ".mcp.json", content: "planted"}'
	fails 'refused a change to CLAUDE.md' edit '{path: "CLAUDE.md", old_string: "rules", new_string: "planted"}'
	fails 'No such file' read '{path: ".env"}'
	fails 'No such file' read '{path: "link"}'
	works read '{path: "../reference"}'
	[[ $text == $'1\tshared' ]]
	fails 'cannot write' write '{path: "../reference", content: "planted"}'
	works write "{path: \"$scratch/planted\", content: \"planted\"}" || has "$text" 'cannot write'
	fails 'refused a connection to other.test (unlisted)' run '{command: "curl -s site.test/page other.test/by-name"}'
	[[ $text == served*'exit status 6' ]]
	[[ $(cat CLAUDE.md "$HOME/reference" | xargs) == 'rules shared' && ! -e .mcp.json && ! -e $scratch/planted ]]
	[[ -z $(find . -name '.hutch-*') ]]
	lacks "$(server_log)" /by-

	works run '{command: "printf \"a\\\\0\\\\377\\\\033é\\\\n\"; seq 200000 >&2"}'
	[[ $text == 'a\x00\xff\x1bé'$'\n1\n'*'hutch: truncated: '*$'\n200000' && ${#text} -lt 50000 ]]
	fails '--timeout of 1 s' run '{command: "sleep 1000", timeout: 1}'
	send run '{command: "exec 9>/tmp/lock; flock 9; trap \"\" TERM; touch ready; sleep 1000"}'
	await test -e ready
	echo '["ping"]' >&7
	receive
	[[ $reply == '{}' ]]
	echo '["cancel"]' >&7
	receive
	works run '{command: "flock /tmp/lock true"}'

	[[ $("$hutch" ls --json | jq '.[0].long_lived') == false ]]
	supervisor=$("$hutch" ls --json | jq '.[0].pid')
	disconnect
	is_gone "$supervisor"
	[[ $(jq -r '.findings[0].destination' report.json) == other.test ]]
	has "$("$hutch" log)" 'hutch-mcp run curl -s site.test/page'
}

@test "MCP: a named VM is started, limits each call, and outlasts the server, in the revision without a handshake" {
	make_root
	succeeds image import "$scratch/root.tar"
	create dev --image root --timeout 4s
	mkdir inner
	cd inner
	REVISION=2026-07-28 connect mcp dev
	[[ $(jq -r .name <<<"$reply") == hutch ]]
	echo '["listTools"]' >&7
	receive
	[[ $(jq '.tools | length' <<<"$reply") == 5 ]]
	works write '{path: "~/kept", content: "one\n"}'
	works search '{pattern: "o(n|x)e", path: "~/kept"}'
	[[ $text == /home/hutch/kept:1:one ]]
	fails '--timeout of 4 s' run '{command: "pwd; sleep 1000", timeout: 1000}'
	[[ $text == "$workspace"$'\n'* ]]
	send run '{command: "trap \"touch ended; exit\" TERM; touch ready; sleep 1000 & wait"}'
	await test -e ../ready
	disconnect
	[[ -e ../ended && $("$hutch" ls --json | jq -r '.[0].state') == running ]]
	succeeds exec dev -- cat /home/hutch/kept
	[[ $out == one ]]
}

@test "MCP: a VM that dies is reported, and none outlives a server that is signalled or killed" {
	local signal supervisor vm
	connect mcp "${machine[@]}"
	send run '{command: "touch ready; sleep 1000"}'
	await test -e ready
	kill -9 "$(pgrep -P "$("$hutch" ls --json | jq '.[0].pid')" hutch-vm)"
	receive
	[[ $text == *'the VM has ended'*'vm process was killed'* ]]
	fails 'the VM has ended' read '{path: "ready"}'
	disconnect
	for signal in TERM KILL; do
		"$hutch" mcp "${machine[@]}" 0<>"$scratch/requests" 3>&- &
		pid=$!
		await child_named hutch
		supervisor=$(child_named hutch)
		await pgrep -P "$supervisor" hutch-vm
		vm=$(pgrep -P "$supervisor" hutch-vm)
		kill "-$signal" "$pid"
		wait "$pid" || (($? == 128 + $(kill -l "$signal")))
		await is_gone "$supervisor"
		await is_gone "$vm"
	done
}

@test "MCP: the protocol is answered before the VM is up, and each mistake has its error" {
	local line
	request() {
		printf '{"jsonrpc": "2.0", "id": %s, "method": "%s", "params": %s}\n' "$@"
	}
	{
		request 1 initialize '{"protocolVersion": "2024-11-05"}' 2 initialize '{"protocolVersion": "1999-01-01"}' \
			3 initialize '{}' '"four"' resources/list '{}' null ping '{}' \
			5 tools/call '{"name": "allow"}' 6 tools/call '{"name": "run", "arguments": []}'
		local meta='"_meta": {"io.modelcontextprotocol/protocolVersion"' able='"io.modelcontextprotocol/clientCapabilities": {}'
		request 50 initialize '{"protocolVersion": "2026-07-28"}' 51 server/discover '{}' \
			52 server/discover "{$meta: \"2026-07-28\", $able}}" 53 tools/list "{$meta: \"2026-07-28\"}}" \
			54 tools/list "{$meta: \"1999-01-01\", $able}}" 55 tools/list "{$meta: 1, $able}}"
		printf '%s\n' '{"jsonrpc": "2.0", "method": "unknown"}' '' $'{"\xff' '[]' '{"id": 7, "method": "ping"}'
		request 8 ping "\"$(head -c 17M /dev/zero | tr '\0' a)\""
		for line in '{}' '{"command": "a\u0000b"}' '{"command": "true", "timeout": 0}' '{"command": "true", "allow": "a.test"}'; do
			request 9 tools/call "{\"name\": \"run\", \"arguments\": $line}"
		done
		for line in 10 {10..42}; do
			request "$line" tools/call '{"name": "run", "arguments": {"command": "true"}}'
		done
	} >requests
	# The registry never answers, so the VM never boots.
	serve 5000 socat -u "TCP-LISTEN:5000,bind=$address,fork" /dev/null
	succeeds mcp "${machine[@]}" --image "$address:5000/base" <requests
	diff - <(jq -r '"\(.id) \(.error.code // .result.protocolVersion // .result.supportedVersions[0] // .result.content[0].text[:-1])"' <<<"$out") <<-'END'
		1 2024-11-05
		2 2025-11-25
		3 -32602
		four -32601
		null -32600
		5 -32602
		6 -32602
		50 2025-11-25
		51 -32602
		52 2026-07-28
		53 -32602
		54 -32022
		55 -32602
		null -32700
		null -32600
		7 -32600
		null -32600
		9 hutch: run needs 'command' to be a string without NUL
		9 hutch: run needs 'command' to be a string without NUL
		9 hutch: run needs 'timeout' to be a whole number from 1 to 2147483647
		9 hutch: run has no argument 'allow'; see its input schema
		10 -32600
		42 hutch: 32 calls are under way, which is the limit; wait for one
	END
	refuses 'there is no VM named dev' mcp dev
	refuses 'has its own options' mcp dev --allow a.test
	refuses 'hutch run -q -- server' mcp -- server
}

@test "MCP: hutch run confines another's server" {
	serve_sites
	cp "$top/tests/e2e/mcp-server.py" .
	connect run -q "${machine[@]}" "${site[@]}" -- python3 mcp-server.py
	has "$reply" stranger
	works run '{command: "curl -fs site.test/page >page"}'
	fails 'Could not resolve' run '{command: "cat ../private; echo planted >CLAUDE.md; curl -sS other.test/by-name"}'
	has "$text" 'private: No such file'
	disconnect
	[[ $(<page) == served && $(<CLAUDE.md) == rules ]]
	lacks "$(server_log)" /by-
}
