#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; helpers.bash sets the variables
load helpers

# bats test_tags=core,arm64
@test "the task's status, output and errors come back apart" {
	task -- sh -c 'echo to-out; echo to-err >&2; exit 42' </dev/null
	((status == 42))
	[[ $out == to-out ]]
	has "$err" to-err
	if [[ $ENGINE == emulated ]]; then
		has "$err" 'its boundary is the jail'
	else
		[[ $err == to-err ]]
	fi
}

# bats test_tags=core,arm64
@test "the task is an ordinary user with sudo, in the workspace, on two CPUs, at the right time" {
	local before
	before=$(date +%s)
	HOST_SECRET=hidden PASSED=visible script -q --cpus 2 --memory 512M --disk 1G -e PASSED -e 'SET=a b' <<-'END'
		id -u; sudo id -u; pwd; nproc; echo "${HOST_SECRET-unset} $PASSED $SET"
		(($(awk '/MemTotal/ { print $2 }' /proc/meminfo) / 1024 / 64 == 7))
		[[ $(</sys/block/vdb/size) == 2097152 ]]
		[[ $(sudo head -c 16 /dev/hwrng | wc -c) == 16 ]]
		date +%s >now
	END
	[[ $out == "$(id -u)"$'\n0\n'"$workspace"$'\n2\nunset visible a b' ]]
	[[ -z $err ]]
	(($(<now) >= before && $(<now) <= $(date +%s) + 1))
}

# bats test_tags=core
@test "64 MiB of random bytes come back through cat unchanged" {
	head -c 64M /dev/urandom >"$scratch/sent"
	hutch_run -- cat <"$scratch/sent" >"$scratch/received"
	cmp "$scratch/sent" "$scratch/received"
}

@test "a reader that waits holds the task back, and loses nothing" {
	hutch_run -- sh -c 'touch ready; head -c 32M /dev/zero; touch written' </dev/null | {
		await test -e ready
		sleep 2
		[[ ! -e written ]]
		[[ $(wc -c) == 33554432 ]]
	}
	[[ -e written ]]
}

@test "a reader that goes away gives the task SIGPIPE" {
	hutch_run -- yes </dev/null | head -n 1 >/dev/null
	((PIPESTATUS[0] == 141))
}

@test "arguments arrive exactly, and a task that ignores its input ends" {
	task -- printf '[%s]' '' 'a b' $'line\nbreak' '--allow' $'\xff' </dev/zero
	((status == 0))
	[[ $out == $'[][a b][line\nbreak][--allow][\xff]' ]]
}

@test "a missing command is 127, one that cannot run 126, and a signal 128 plus its number" {
	task -- no-such-program </dev/null
	((status == 127))
	has "$err" 'no-such-program: command not found'
	touch plain
	task -- ./plain </dev/null
	((status == 126))
	task -- sh -c 'kill -SEGV $$' </dev/null
	((status == 139))
}

# bats test_tags=rig
@test "signals are forwarded to the task" {
	start_task -- bash -c 'for s in USR1 INT; do trap "touch got-$s" $s; done; trap "exit 7" TERM
		touch ready; while :; do sleep 0.2; done'
	kill -USR1 "$pid"
	await test -e got-USR1
	kill -INT "$pid"
	await test -e got-INT
	kill -TERM "$pid"
	finish_task
	((status == 7))
}

# bats test_tags=slow
@test "a second SIGTERM ends a task that ignores the first" {
	start_task -- bash -c 'trap "touch got" TERM; touch ready; while :; do sleep 0.2 || :; done'
	kill -TERM "$pid"
	await test -e got
	kill -TERM "$pid"
	finish_task
	((status == 137 || status == 143))
}

# bats test_tags=rig
@test "--timeout ends a task that ignores SIGTERM, with 124" {
	task --timeout 5s -- sh -c 'trap "" TERM; echo kept >file; sleep 1000' </dev/null
	((status == 124))
	has "$err" '--timeout of 5 s'
	[[ $(<file) == kept ]]
}

# bats test_tags=slow
@test "--timeout needs no help from the guest" {
	script --timeout 10s <<-'END' || true
		sudo sh -c 'mkdir /sys/fs/cgroup/ice; echo 1 >/sys/fs/cgroup/ice/cgroup.procs
			echo 1 >/sys/fs/cgroup/ice/cgroup.freeze'
		touch frozen
	END
	((status == 124))
	[[ -e frozen ]]
}

@test "a full disk stays in the guest, orphans are reaped, and the next VM has just the image and its tools" {
	script --disk 64M <<-'END'
		sudo touch /usr/bin/planted
		refused sh -c 'head -c 100M /dev/zero >/tmp/big' 2>errors
		orphan=$(sh -c 'sleep 0.1 >/dev/null & echo $!')
		while [[ -e /proc/$orphan ]]; do sleep 0.1; done
		# The VM ends with the task all the same.
		setsid sleep 1000 &
		echo last >/dev/stdout
	END
	[[ $out == last ]]
	grep -q 'No space left' errors
	script <<-'END'
		[[ ! -e /usr/bin/planted ]]
		grep -q trixie /etc/os-release
		[[ $(uname -r) == 6.12.* ]]
		hash bash git curl ssh sudo python3 pip node npm cc c++ make rg ps less vim docker dockerd
		python3 -c 'import ensurepip, venv'
		echo 'int main() {}' | c++ -x c++ -o /tmp/empty -
		/tmp/empty
	END
}
