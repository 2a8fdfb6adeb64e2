#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # inner shells expand what is quoted; the helpers set the variables
load helpers

@test "the guest can neither forge a line, nor fill the disk, nor crowd out another kind of event" {
	local name='"}\x0a{"event":"exit"}\x1b[2J\xff' path=. steps=''
	for _ in {1..12}; do
		path+=/$(printf '\\x01%.0s' {1..250})
		steps+="mkdir $path; "
	done
	script <<-END
		mkdir $name
		refused touch $name/CLAUDE.md
		$steps repeat 1500 refused touch $path/CLAUDE.md
		refused resolve after.test
	END
	jq -es '[.[] | select(.event == "exit")] | length == 1 and first.dropped > 0' "$HOME"/.local/state/hutch/logs/*
	(($(cat "$HOME"/.local/state/hutch/logs/* | wc -c) < 9 * 1024 * 1024))
	logged '.event == "truncated" and .kind == "write"'
	logged '.destination == "after.test"'
	[[ $("$hutch" log | grep -c $'\e') == 0 ]]
}

@test "log --follow shows a run as it goes, and old logs are pruned" {
	local logs=$HOME/.local/state/hutch/logs follower
	mkdir -p "$logs"
	touch "$logs"/2020{1000..2100}.jsonl
	touch -d '31 days ago' "$logs/20202100.jsonl"
	start_task -- 'touch ready; refused resolve early.test; await go'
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
	task --report report.json -- symlink "$HOME/victim" report.json </dev/null
	[[ $(<"$HOME/victim") == kept && $(jq .status report.json) == 0 ]]
	mkdir "$scratch/small"
	capture unshare --map-root-user --mount sh -c 'mount -t tmpfs -o size=16k small "$0" && exec "$@"' "$scratch/small" \
		timeout "$patience" "$hutch" run --engine "$ENGINE" --audit "$scratch/small/log" -- \
		repeat 100000 try resolve name.test </dev/null 3>&-
	((status == 125))
	has "$err" 'cannot write the audit log: No space left on device'
}

@test "with --audit -, standard error has the log and nothing else" {
	task --audit - -- 'refused resolve absent.test; refused touch CLAUDE.md' </dev/null
	[[ $err == "$(cat "$HOME"/.local/state/hutch/logs/*)" ]]
	has "$out" absent.test
	write_policy <<<$'[task]\naudit = -'
	script <<<true
	has "$err" '"event":"exit"'
	create box
	refuses 'in the background' start box
}
