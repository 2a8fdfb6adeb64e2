#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; the helpers set the variables
load helpers
load servers

# event FILTER: whether the last run's log has an event that passes it.
event() {
	"$hutch" log --json | jq -es "any($1)" >/dev/null
}

@test "the log has every kind of event, and the rules that it suggests are enough" {
	serve_nginx api.test passed.test unlisted.test
	cat >probe <<-'END'
		curl -sS -H "Authorization: $TOKEN" 'https://api.test/allowed?signature=private'
		curl -sS -d data 'https://api.test/a,b*' https://unlisted.test/page http://passed.test/page
		touch CLAUDE.md Makefile
		exec 3<>/dev/tcp/passed.test/80
		printf 'GET /page HTTP/1.1\r\nHost: passed.test\r\n\r\n' >&3
		read -r <&3
		exit 7
	END
	set -- --secret TOKEN@api.test --allow 'GET api.test,passed.test' -e OTHER=private "${site[@]}"
	TOKEN=$real task "$@" --audit "$scratch/copy" --report report.json -- bash probe </dev/null
	cmp "$scratch/copy" "$HOME"/.local/state/hutch/logs/*
	jq -es 'all(.version == 1 and .time and .run) and first.command == ["bash", "probe"] and last.status == 7' "$scratch/copy"
	event '.event == "policy" and any(.settings[]; .value == "GET api.test" and .origin == "--allow")'
	event '.event == "dns" and .name == "api.test" and .answer == "198.19.0.1"'
	event '.event == "dns" and .name == "unlisted.test" and .answer == "NXDOMAIN"'
	event '.event == "connection" and .destination == "passed.test:80" and .sent == 41 and .received > 100'
	event '.event == "request" and .method == "GET" and .path == "/allowed" and .rule == "GET api.test/**"'
	event '.event == "secret" and .name == "TOKEN"'
	event '.event == "write" and .denied and .path == "CLAUDE.md"'
	lacks "$(<"$scratch/copy")" private
	jq -e '.version == 1 and .status == 7 and [.findings[].event] == ["blocked", "request", "write", "review"]' report.json
	[[ $("$hutch" log --denied | awk '{ print $2 }' | uniq | xargs) == 'request blocked write' ]]

	"$hutch" log --suggest | write_policy
	TOKEN=$real task "$@" -- bash probe </dev/null
	[[ $("$hutch" log --denied | awk '{ print $2 }' | uniq) == write ]]
	capture "$hutch" policy check "$@" POST https://api.test/a,bc
	((status == 1))
	[[ $("$hutch" log --list | wc -l) == 2 ]]
	has "$("$hutch" log "$(jq -r .run report.json)")" 'DENIED unlisted.test'
}

@test "the guest can neither forge a line, nor fill the disk, nor crowd out another kind of event" {
	script <<-'END'
		name=$(printf '"}\n{"event":"exit"}\e[2J\xff')
		mkdir "$name"
		refused touch "$name/CLAUDE.md"
		perl -e '$path = join "/", ("\x01" x 250) x 12; system "mkdir", "-p", $path; open $file, ">", "$path/CLAUDE.md" for 1 .. 1500'
		refused getent hosts after.test
	END
	jq -es '[.[] | select(.event == "exit")] | length == 1 and first.dropped > 0' "$HOME"/.local/state/hutch/logs/*
	(($(cat "$HOME"/.local/state/hutch/logs/* | wc -c) < 9 * 1024 * 1024))
	event '.event == "truncated" and .kind == "write"'
	event '.destination == "after.test"'
	[[ $("$hutch" log | grep -c $'\e') == 0 ]]
}

@test "log --follow shows a run as it goes, and old logs are pruned" {
	local logs=$HOME/.local/state/hutch/logs follower
	mkdir -p "$logs"
	touch "$logs"/2020{1000..2100}.jsonl
	touch -d '31 days ago' "$logs/20202100.jsonl"
	start_task -- sh -c 'touch ready; getent hosts early.test; until test -e go; do sleep 0.2; done'
	"$hutch" log --follow >"$scratch/followed" 3>&- &
	follower=$!
	background+=("$follower")
	await grep -q early.test "$scratch/followed"
	touch go
	finish_task
	await is_gone "$follower"
	has "$(tail -n 1 "$scratch/followed")" 'status: 0'
	[[ ! -e $logs/20202100.jsonl && -e $logs/20202099.jsonl && ! -e $logs/20201000.jsonl ]]
	[[ $(find "$logs" -type f | wc -l) == 1000 ]]
	echo '{"version": 2}' >"$scratch/newer"
	capture "$hutch" log "$scratch/newer"
	[[ $status == 125 && $err == *'use a newer hutch'* ]]
}

@test "the task cannot reach the log or redirect the report, and does not run without a log" {
	fails_with 'is in the workspace' --audit audit.jsonl -- true
	fails_with 'is not a plain file' --audit /dev/null -- true
	echo kept >"$HOME/victim"
	task --report report.json -- ln -s "$HOME/victim" report.json </dev/null
	[[ $(<"$HOME/victim") == kept && $(jq .status report.json) == 0 ]]
	mkdir "$scratch/small"
	capture unshare --map-root-user --mount sh -c 'mount -t tmpfs -o size=16k small "$0" && exec "$@"' "$scratch/small" \
		timeout "$patience" "$hutch" run --engine "$ENGINE" --audit "$scratch/small/log" -- \
		perl -e 'gethostbyname "name.test" while 1' </dev/null 3>&-
	((status == 125))
	has "$err" 'cannot write the audit log: No space left on device'
}
