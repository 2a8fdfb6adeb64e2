#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest's shell expands what is quoted; the helpers set the variables
# shellcheck disable=SC2030,SC2031 # each test has its own variables
load helpers

both_have_committed() {
	[[ $(cat "$scratch"/{a,b}.out | grep -c committed) == 2 ]]
}

@test "two attempts run at once, and one is applied" {
	local name before
	make_repository
	echo uncommitted >notes
	before=$(find . -printf '%p %C@\n')
	for name in a b; do
		mkfifo "$scratch/$name.input"
		touch "$scratch/$name.out"
		hutch_run --copy --name "$name" -- sh -ec 'echo "$0" >>file; git commit -qam "$0"; echo committed
			read -r _; echo "$0" >>notes; cat file' "$name" \
			<>"$scratch/$name.input" >"$scratch/$name.out" 2>"$scratch/$name.task" &
		background+=("$!")
	done
	await both_have_committed
	[[ $("$hutch" ls --copies --json | jq -r '.[].state' | xargs) == 'in use in use' ]]
	echo | tee "$scratch"/{a,b}.input
	wait "${background[0]}"
	wait "${background[1]}"
	[[ $(xargs <"$scratch/a.out") == 'committed one a' && $(xargs <"$scratch/b.out") == 'committed one b' ]]
	[[ $(find . -printf '%p %C@\n') == "$before" ]]

	succeeds diff b
	has "$out" $' uncommitted\n+b'
	succeeds apply b
	[[ $(cat file notes | xargs) == 'one b uncommitted b' && $(git log --format=%s hutch/b | xargs) == 'b first' ]]
	capture "$hutch" apply a
	[[ $status == 1 && $(cat file notes | xargs) == 'one b uncommitted b' && -z $(git branch --list hutch/a) ]]
	git reset -q hutch/b
	[[ $(git status --porcelain) == '?? notes' ]]
	git fsck --strict
	succeeds discard a b
	[[ $("$hutch" ls --copies --json) == '[]' ]]
}

@test "a long-lived VM's copy outlasts a reset and the VM" {
	echo old >file
	echo 'echo made >by-setup' >"$scratch/setup"
	create dev --copy --setup "$scratch/setup"
	echo later >file
	succeeds exec dev -- sh -c 'cat file; echo one >first'
	[[ $out == old ]]
	succeeds exec dev -- sh -c 'echo two >second'
	has "$err" 'in the copy dev: 3 added'
	succeeds cp dev:second fetched
	[[ $(echo *) == 'fetched file' ]]
	succeeds apply dev -- first
	succeeds stop dev
	succeeds reset dev
	has "$err" "'hutch discard dev'"
	succeeds rm dev
	has "$err" "'hutch discard dev'"
	succeeds apply dev
	[[ $(cat by-setup file first second | xargs) == 'made later one two' ]]
}

@test "a copy is cached for good and still shows each change, while a share beside it stays live" {
	mkdir folder "$scratch/live"
	echo first >CLAUDE.md
	make_repository
	git switch -qc other
	echo second | tee CLAUDE.md >AGENTS.md
	git add . && git commit -qm other
	git switch -q main
	echo short >folder/linked
	ln folder/linked folder/twin
	mkfifo "$scratch/input"
	hutch_run --copy --read "$scratch/live" -- bash -c 'look() { echo $(ls -A . folder "$0"; cat CLAUDE.md AGENTS.md folder/* "$0/new"); }
		look; echo looked; read -r _
		echo new >folder/new; mv folder moved; mkdir folder; mv moved/{new,twin} folder; look
		git switch -q other; look; git status --porcelain -uno; git switch -q main; git status --porcelain -uno
		rm -r folder; look' "$scratch/live" <>"$scratch/input" >"$scratch/out.task" 2>"$scratch/err.task" &
	pid=$!
	background+=("$pid")
	await grep -q looked "$scratch/out.task"
	echo live >"$scratch/live/new"
	echo >"$scratch/input"
	finish_task
	[[ ${out//"$scratch"/} == '.: .git CLAUDE.md file folder /live: folder: linked twin first short short
looked
.: .git CLAUDE.md file folder moved /live: new folder: new twin first new short live
.: .git CLAUDE.md file folder moved /live: new folder: new twin first new short live
.: .git CLAUDE.md file moved /live: new first live' ]]
}
