#!/usr/bin/env bats
# shellcheck disable=SC2154 # the helpers set the variables
# Help, listings and the log say what is so, once.
load helpers

@test "help lists the options that a command takes, and a mistake points to that help" {
	succeeds create --help
	[[ $out == *'--allow RULE'* && $out == *--copy* && $out != *--worktree* && $out != *--report* ]]
	succeeds agent install --help
	[[ $out == *--proxy* && $out != *--allow* && $out != *--docker* ]]
	succeeds image build --help
	[[ $out == *'--tag NAME'* && $out == *--allow* && $out != *--publish* && $out != *--sign-in* ]]
	succeeds policy check --help
	[[ $out == *--unprotect* && $out != *--memory* ]]
	refuses "unknown flag -z; 'hutch image build --help'" image build -z
	refuses "unknown flag --nonsense; 'hutch exec --help'" exec --nonsense dev -- true
}

@test "the runs and the agents are listed as JSON too" {
	succeeds log --list --json
	[[ $out == '[]' ]]
	script <<<'write file text'
	succeeds log --list --json
	jq -e --arg here "$workspace" '.[0] | .workspace == $here and .command == "write file text" and .point_size > 0' <<<"$out"
	succeeds agent ls --json
	jq -e 'any(.name == "claude" and .image == null and .transcripts_size == 0)' <<<"$out"
}

@test "log takes the start of a VM's name, and names a refusal's origin once" {
	echo @style.md >CLAUDE.md
	create develop
	create device
	succeeds exec develop -- refused write style.md new </dev/null
	succeeds log dev --denied
	[[ $(grep -o CLAUDE.md <<<"$out") == CLAUDE.md ]]
	refuses 'device has no log' log device
	succeeds start device
	refuses 'choose from device, develop' log dev
}

@test "a deny of an address holds for a connection that is just being made" {
	# Its queue is full until it is told to go on, so the host's TCP has to keep trying.
	cat >"$scratch/slow.py" <<-'END'
		import os, socket, sys, time
		server = socket.create_server((sys.argv[1], 8080), backlog=0)
		filler = socket.create_connection(server.getsockname())
		open("full", "w").close()
		while not os.path.exists("go"):
		    time.sleep(0.02)
		filler.close()
		while True:
		    with server.accept()[0] as client:
		        print(client.recv(100).decode(), end="", flush=True)
	END
	serve 8080 python3 "$scratch/slow.py" "$address"
	await test -e full
	is_connecting() {
		[[ -n $(ss -Htn state syn-sent "dst $address:8080") ]]
	}
	create dev --allow site.test:8080 --resolve "site.test:8080=$address:8080"
	succeeds exec -d dev -- try get site.test:8080/early
	await is_connecting
	succeeds update dev --deny "$address/32"
	touch go
	await logged '.event == "exec-exit"'
	[[ -z $(server_log) ]]
	succeeds update dev --remove "$address/32"
	succeeds exec dev -- try get site.test:8080/allowed </dev/null
	has "$(server_log)" /allowed
}
