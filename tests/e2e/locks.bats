#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; helpers.bash sets the variables
load helpers

locker() {
	python3 locker.py "$@" 3>&-
}

# in_background COMMAND...: sets $job.
in_background() {
	"$@" 3>&- &
	job=$!
	background+=("$job")
}

# guest NAME ARG...: locker in that long-lived VM.
guest() {
	timeout -k 5 "$patience" "$hutch" exec "$1" -- python3 locker.py "${@:2}" </dev/null 3>&-
}

# add_from_all DATABASE [reconnect]: the host and the VMs "one" and "two" write at once.
add_from_all() {
	in_background guest one add "$1" 15 one two "${@:2}"
	local first=$job
	in_background guest two add "$1" 15 two one "${@:2}"
	locker add "$1" 60 host two "${@:2}"
	wait "$first"
	wait "$job"
	[[ $(locker check "$1") == 'ok 90' ]]
}

# bats test_tags=core
@test "flock reaches the host both ways, and a waiter can be stopped and leaves the share usable" {
	echo ' old' >held
	touch taken
	exec 8<held
	flock 8
	start_task --stat-cache 1h -- bash -euc 'exec 8<held 9<taken; flock 9
		flock -n 8 || echo busy
		timeout -s KILL 0.5 flock 8 || echo killed
		flock -w 0.5 8 || echo "gave up: $?"
		head -c 1 <&8 >/dev/null
		flock 8 & until [[ $(</proc/$!/stat) == *"(flock) S"* ]]; do sleep 0.05; done
		touch ready; wait $!; cat <&8
		flock taken true' 8<&-
	capture flock -n taken true
	((status == 1))
	echo ' new' 1<>held
	exec 8<&-
	await grep -q new "$scratch/out.task"
	kill "$pid"
	finish_task
	[[ $out == $'busy\nkilled\ngave up: 1\nnew' ]]
	flock -n taken true
}

# bats test_tags=slow
@test "POSIX and OFD locks reach the host and another VM, and bring fresh content" {
	cp "$top/tests/e2e/locker.py" .
	touch file
	create one --stat-cache 1h
	create two
	guest one semantics
	for kind in posix ofd; do
		in_background guest one hold file "$kind" "guest-$kind" "end-$kind"
		await test -e "guest-$kind"
		[[ $(locker probe file posix flock) == 'taken free' && $(guest two probe file ofd) == taken ]]
		in_background python3 locker.py hold file "$kind" "host-$kind" "last-$kind"
		touch "end-$kind"
		await test -e "host-$kind"
		[[ $(guest one probe file "$kind" flock) == 'taken free' ]]
		touch "last-$kind"
		wait "$job"
	done
	for kind in posix flock; do
		printf '%8d' 0 >"$kind"
		in_background guest one count "$kind" "$kind" 100 "one-$kind" "host-$kind-counts"
		locker count "$kind" "$kind" 500 "host-$kind-counts" "one-$kind"
		wait "$job"
		(($(<"$kind") == 600))
	done

	# Those who close a database in WAL mode between their writes take turns.
	locker create wal.db wal
	add_from_all wal.db reconnect
}

@test "SQLite is shared with a rollback journal, and in WAL mode is busy for all sides but one" {
	cp "$top/tests/e2e/locker.py" .
	create one
	create two
	locker create rollback.db delete
	add_from_all rollback.db
	guest one create wal.db wal

	in_background python3 locker.py keep wal.db host never
	await test -e host
	[[ $(guest one attempt wal.db) == 'database is locked' ]]
	kill -9 "$job"
	wait "$job" || true

	in_background guest one keep wal.db guest end
	await test -e guest
	[[ $(locker attempt wal.db) == 'database is locked' ]]
	[[ $(guest two attempt wal.db) == 'database is locked' ]]
	[[ $(guest one attempt wal.db) == added ]]
	touch end
	wait "$job"
	[[ $(locker check wal.db) == 'ok 4' ]]

	in_background guest two keep wal.db doomed never
	await test -e doomed
	pid=$("$hutch" ls --json | jq '.[] | select(.name == "two").pid')
	kill -9 "$(child_named hutch-vm)"
	[[ $(locker check wal.db) == 'ok 5' && $(guest one attempt wal.db) == added ]]
}
