#!/usr/bin/env bats
# shellcheck disable=SC2154 # the helpers set the variables
# Each way into a VM, once. These also show how the stand-in is used.
load helpers

@test "run passes the task's input, output, errors and status, through jailed children" {
	head -c 4M /dev/urandom >"$scratch/sent"
	hutch_run -- cat <"$scratch/sent" >"$scratch/received"
	cmp "$scratch"/{sent,received}
	task -q -e GREETING=hello -- 'env GREETING; pwd; warn apart; exit 3' </dev/null
	[[ $status == 3 && $out == hello$'\n'$workspace && $err == apart ]]
	start_task --allow site.test -- 'touch ready; await go; read go'
	[[ $(ps -o comm= --ppid "$pid" | sort | xargs) == 'hutch-gateway hutch-review hutch-stack hutch-vm qemu-system-'* ]]
	echo went >"$scratch/go"
	mv "$scratch/go" .
	finish_task
	[[ $status == 0 && $out == went ]]
}

@test "a task's changes reach the host, but for protected files and what lies outside" {
	echo rules >CLAUDE.md
	echo private >"$HOME/outside"
	script <<-'END'
		mkdir folder
		write folder/a\x20name one
		append folder/a\x20name two
		symlink folder/a\x20name pointer
		link folder/a\x20name second
		mv second third
		chmod 700 pointer
		fill large 200000
		copy large doomed; truncate doomed 5; stat doomed; rm doomed
		list .
		read pointer
		refused append CLAUDE.md more
		refused mv third AGENTS.md
		symlink ../outside out
		refused read out
	END
	diff - "$scratch/out" <<-'END'
		644 5
		CLAUDE.md
		folder
		large
		pointer
		third
		one
		two
		append CLAUDE.md more: EPERM
		mv third AGENTS.md: EPERM
		read out: ENOENT
	END
	[[ $(<CLAUDE.md) == rules && ! -e AGENTS.md && ! -e doomed && $(stat -c %s large) == 200000 ]]
	[[ $(<third) == $'one\ntwo' && $(stat -c '%a %h' 'folder/a name') == '700 2' ]]
}

@test "a task reaches what is allowed through the stack and the gateway, and nothing else" {
	serve_http
	seq 100000 >"$scratch/www/long"
	script --allow site.test --resolve "site.test:80=$address:8080,site.test:81=$address:8080" <<-'END'
		resolve site.test
		refused get other.test/by-name
		refused get site.test:81/by-port
		get site.test/long
	END
	diff - "$scratch/out" <<-END
		198.19.0.1
		get other.test/by-name: ENOENT
		get site.test:81/by-port: ECONNREFUSED
		$(seq 100000)
	END
	lacks "$(server_log)" /by-
}

@test "the stand-in fails a script at an error, an unknown command, or a refusal that does not come" {
	task -- 'try rm missing; rm missing; touch after' </dev/null
	[[ $status == 1 && $out == $'rm missing: ENOENT\nrm missing: ENOENT' && ! -e after ]]
	task -- refused touch allowed </dev/null
	[[ $status == 99 && -e allowed ]]
	task -- refused mv too-few </dev/null
	((status == 127))
}

@test "a task ends by a signal, by a second one if it ignores the first, by --timeout, and with its guest" {
	start_task -- 'touch ready; sleep 1000'
	kill -TERM "$pid"
	finish_task
	((status == 143))
	start_task -- 'ignore-signals; touch ready; await go; touch survived; sleep 1000'
	kill -TERM "$pid"
	touch go
	await test -e survived
	kill -TERM "$pid"
	finish_task
	((status == 137))
	task --timeout 100ms -- sleep 1000 </dev/null
	((status == 124))
	fails_with 'last words' -- crash last words
}

@test "a long-lived VM runs tasks, takes and gives files, and stops" {
	create dev
	capture "$hutch" exec dev -- 'cat; exit 4' <<<input 3>&-
	[[ $status == 4 && $out == input ]]
	mkdir "$scratch/in"
	printf text >"$scratch/in/note"
	succeeds cp "$scratch/in/note" dev:received
	[[ $(sed 1d received | xargs) == 'data text end' ]]
	echo 'folder top; file note text; link pointer /etc; end' >tree
	succeeds cp dev:tree "$scratch/copy"
	[[ $(<"$scratch/copy/note") == text && $(readlink "$scratch/copy/pointer") == /etc ]]
	echo 'folder top; file ../escaped text; end' >tree
	capture "$hutch" cp dev:tree "$scratch/hostile" 3>&-
	[[ $status != 0 && ! -e $scratch/escaped ]]
	succeeds stop dev
	succeeds ls
	has "$out" stopped
}

@test "mcp runs a tool in a VM" {
	coproc server { exec "$hutch" mcp "${machine[@]}" 3>&-; }
	background+=("$server_PID")
	ask() {
		echo "{\"jsonrpc\": \"2.0\", \"id\": 1, \"method\": \"$1\", \"params\": $2}" >&"${server[1]}"
		read -r -t "$patience" out <&"${server[0]}"
		echo "$out"
	}
	ask initialize '{"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}'
	ask tools/call '{"name": "run", "arguments": {"command": "write made by mcp; echo said"}}'
	[[ $(jq -r '.result.content[0].text' <<<"$out") == said* && $(<made) == 'by mcp' ]]
}
