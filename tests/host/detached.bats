#!/usr/bin/env bats
# shellcheck disable=SC2154 # the helpers set the variables
# shellcheck disable=SC2030,SC2031 # each test has its own variables
# hutch run -d, and the output and status of any detached task.
load helpers
load ../e2e/detached

runs_task() {
	"$hutch" ls --json | jq -e --argjson id "$1" 'any(.[0].tasks[]; .id == $id and (.ended | not))'
}

has_no_vm() {
	[[ $("$hutch" ls --json) == '[]' ]]
}

fake_desktop() {
	mkdir "$scratch/bin"
	printf '#!/bin/sh\necho "$@" >>%s/desktop\n' "$scratch" | install -m 755 /dev/stdin "$scratch/bin/notify-send"
	PATH=$scratch/bin:$PATH
}

@test "a detached run outlives its terminal, and its output, status, report and changes outlast it" {
	fake_desktop
	echo old >file
	open_screen
	type_line "$hutch run -d ${machine[*]} --name night -- 'echo one; await go; write file new; refused write CLAUDE.md x; warn two; exit 3'; echo status \$?"
	await shows 'status 0'
	screen kill-server
	end_with_test
	await has_printed one night
	has "$("$hutch" ls)" 'task 0: echo one'
	"$hutch" output night --follow >"$scratch/followed" 3>&- &
	pid=$!
	touch go
	gives 3 wait night
	[[ -z $out && $err == *'refused to change CLAUDE.md'*"1 changed; see 'hutch diff 2"*'the task of night ended with status 3' ]]
	local report=$err
	wait "$pid"
	[[ $(<"$scratch/followed") == $'one\nwrite CLAUDE.md x: EPERM\ntwo' ]]
	has_no_vm
	gives 3 wait ni
	[[ $err == "$report" ]]
	"$hutch" output | cmp - "$scratch/followed"
	await grep -q 'The hutch task night has ended with status 3' "$scratch/desktop"
	refuses 'has ended' attach night
	succeeds diff night
	has "$out" $'-old\n+new'

	detach night -- true
	gives 0 wait night
	succeeds undo night || true
	[[ $(<file) == new && $err == *'it changed nothing'* ]]
	succeeds undo "$(grep -oP "hutch undo \K[^']+" <<<"$report")"
	[[ $(<file) == old ]]
}

@test "a detached run holds none of its caller's descriptors, and works on a copy or a worktree" {
	make_repository
	local name
	name=$(hutch_run -d --copy -- 'await go; write file copied' 2>&1 7>&1 | tail -n 1)
	end_with_test
	succeeds exec -q "$name" -- touch go </dev/null || true
	gives 0 wait "$name"
	[[ $err == *"in the copy $name: 1 changed"* && $(<file) == one ]]
	succeeds apply "$name"
	[[ $(<file) == copied ]]
	detach side --worktree fix -- write file aside
	gives 0 wait
	[[ $(<file) == copied && $(<../project.worktrees/fix/file) == aside ]]
	succeeds diff side
	has "$out" +aside
}

@test "a mistake in setting up a detached run reaches its caller, and leaves the name as it was" {
	detach job -- 'echo first; await go'
	fails_with 'job is still running' -d --name job -- touch ran
	refuses 'a detached run is named job' create job
	touch go
	gives 0 wait job
	fails_with 'cannot write the report' -d --name job --report missing/report -- touch ran
	fails_with 'not a name for a VM' -d --name ../job -- touch ran
	create dev
	fails_with 'dev is a long-lived VM' -d --name dev -- touch ran
	refuses '--detach' create other -d
	refuses '--detach' mcp -d
	refuses 'dev has no detached task' wait dev
	refuses 'no VM named nothing' output nothing
	refuses 'no detached task 2' wait job 2
	refuses "'--folow' has no place here" output job --folow
	[[ ! -e ran ]]
	has_printed first job
}

@test "attach gives a detached run its input, and a signal to attach or a closed pipe only detaches" {
	local signal
	detach job -- 'echo ready; input; echo typed; input; write file x; exit 4'
	for signal in TERM INT QUIT HUP KILL; do
		env --default-signal "$hutch" attach job </dev/null >"$scratch/out.task" 2>&1 3>&- &
		pid=$!
		# It has the task once it has a thread for each output.
		has_threads() { (($(ps -o nlwp= -p "$pid") > 1)); }
		await has_threads
		kill -s "$signal" "$pid"
		await is_gone "$pid"
	done
	mkfifo "$scratch/pipe"
	# shellcheck disable=SC2094 # its output is a pipe that has lost its reader
	echo | { exec 5<>"$scratch/pipe" >"$scratch/pipe" 5<&- && "$hutch" attach job 2>"$scratch/err.task" 3>&-; }
	grep 'to come back: hutch attach job$' "$scratch/err.task"
	capture timeout "$patience" "$hutch" attach job <<<'' 3>&-
	[[ $status == 4 && $err == *'1 added'* ]]
	succeeds output job
	[[ $out == $'ready\ntyped' ]]
}

@test "--timeout, --ask and --report hold for a detached run, whose first terminal can approve" {
	serve_http
	open_screen
	type_line "$hutch run -d ${machine[*]} --name job --ask --resolve site.test:80=$address:8080 -- get site.test/page; $hutch approve --once"
	await shows 'y/N'
	end_with_test
	[[ -z $(server_log) ]]
	type_line y
	gives 0 wait job
	has_printed served job
	detach slow --timeout 200ms --report report.json -- sleep 1000
	gives 124 wait slow
	has "$err" 'after its --timeout of 0.2 s'
	jq -e '.status == 124' report.json
}

@test "kill ends one task and no other, and wait and output know each task of a VM after it stops" {
	fake_desktop
	create dev
	succeeds exec -d dev -- 'echo server; sleep 1000'
	succeeds exec -d dev -- 'echo watcher; write file x; sleep 1000'
	"$hutch" exec dev -- 'touch ready; await go; echo alone; exit 6' </dev/null 3>&- &
	pid=$!
	await test -e ready
	refuses 'several tasks' kill dev
	refuses 'write the whole name' kill de 2
	refuses 'no such task' kill dev 9
	succeeds kill dev 2
	runs_task 1
	! runs_task 2 || false
	gives 143 wait dev 2
	[[ $err == *'2 added'*'task 2 of dev ended with status 143' ]]
	succeeds kill dev 2
	has "$err" 'ended already'
	await grep -q 'The hutch task dev 2 has ended with status 143' "$scratch/desktop"
	kill -9 "$pid"
	await "$hutch" output dev 3
	touch go
	gives 6 wait dev
	succeeds stop dev
	gives 143 wait dev 1
	[[ $("$hutch" output dev 1) == server && $("$hutch" output dev 3) == alone ]]
	succeeds start dev
	refuses 'no detached task since it started' wait dev 1
	has_printed server "${err##* }" 1
	detach job -- sleep 1000
	succeeds kill job
	detach job -- true
}

@test "wait says so when the supervisor was killed, and the output and changes are still there" {
	detach job -- 'write file x; echo ready; sleep 1000'
	await has_printed ready job
	"$hutch" wait job >"$scratch/out.task" 2>"$scratch/err.task" 3>&- &
	pid=$!
	kill -9 "$("$hutch" ls --json | jq '.[0].pid')"
	finish_task
	[[ $status == 125 && $err == *'the supervisor of job was killed'*'1 added'* ]]
	succeeds output job --follow
	[[ $out == ready ]]
	detach job -- true
}

@test "kept output reaches a terminal with nothing but what draws, and a file as it was" {
	local text='a\x1b]52\x3bc\x3baGk=\x07b\x1b[6n\x1b[?1049h\x1b[1mc'
	detach job -- echo "$text"
	gives 0 wait job
	[[ $("$hutch" output job) == "$(printf %b "$text")" ]]
	command script -qec "$hutch output job" /dev/null >"$scratch/shown" </dev/null 3>&-
	[[ $(<"$scratch/shown") == $'ab\e[1mc\r\n\e[m' ]]
}

@test "only the end of a flood is kept, and only so many tasks' output, but that of each that runs" {
	local kept=$HOME/.local/state/hutch/outputs first number
	head -c 1M /dev/zero >block
	detach flood -- 'repeat 20 read block; echo end'
	gives 0 wait flood
	"$hutch" output flood >"$scratch/output" 2>"$scratch/err"
	[[ $(tail -c 4 "$scratch/output") == end && $(stat -c %s "$scratch/output") == $(((7 << 20) + 4)) ]]
	grep -E '13(.0)?M of output' "$scratch/err"
	(($(du -sm "$kept" | cut -f 1) <= 8))
	first=$(ls "$kept")
	detach alive -- 'echo here; sleep 1000'
	mkdir "$kept"/3000{100..299}
	tee "$kept"/3000{100..299}/task.json <"$kept/$first/task.json" >/dev/null
	touch -d '31 days ago' "$kept/3000299"
	detach last -- true
	gives 0 wait last
	number=$(find "$kept" -name task.json | wc -l)
	[[ ! -e $kept/3000299 && -e $kept/$first && $number == 202 ]]
	succeeds prune
	[[ ! -e $kept/$first && $out == *'the output of detached tasks'* ]]
	succeeds prune --all
	[[ $(find "$kept" -name task.json | wc -l) == 1 ]]
	has_printed here alive
}
