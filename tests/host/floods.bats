#!/usr/bin/env bats
# shellcheck disable=SC2154 # the helpers set the variables
load helpers
# The floods that need a real guest's kernel are in e2e/soak.

# No process of the supervisor $pid has had more than 64 MiB, or has more descriptors than it may.
is_bounded() {
	local process name peak limit descriptors
	for process in "$pid" $(pgrep -P "$pid" hutch-); do
		name=$(<"/proc/$process/comm")
		peak=$(awk '/^VmHWM/ { print int($2 / 1024) }' "/proc/$process/status")
		descriptors=$(find "/proc/$process/fd/" -mindepth 1 | wc -l)
		echo "$name: $peak MiB, $descriptors descriptors"
		case $name in
		hutch-stack | hutch-gateway) limit=(64 4160) ;;
		*) limit=(32 256) ;;
		esac
		((peak <= limit[0] && descriptors <= limit[1])) || return
	done
	(($(du -sm "$HOME/.local/state" | cut -f 1) < 64))
}

prepare_floods() {
	local noise
	noise=$(printf %04000d 0)
	mkdir .claude
	serve 7000 python3 -c 'import signal, socket, sys
server = socket.create_server((sys.argv[1], 7000), backlog=4096)
signal.pause()' "$address"
	mkfifo "$scratch/unread"
	options=(--allow 'sink.test:7,*.wild.test' --resolve "sink.test:7=$address:7000")
	floods="repeat 20000 console $noise
		repeat 20000 tell 2 ${noise:0:1000}
		repeat 70000 try hold {}.wild.test 1
		repeat 1500 try hold sink.test 7 $noise
		repeat 3000 refused mkdir .claude/{}
		touch ready
		repeat 1000000000 echo $noise"
}

@test "floods of console text, messages, names, connections, refusals and output leave hutch bounded, and stop working" {
	prepare_floods
	"$hutch" run "${machine[@]}" "${options[@]}" -- "$floods" </dev/null 1<>"$scratch/unread" 2>"$scratch/err.task" 3>&- &
	pid=$!
	background+=("$pid")
	await test -e ready
	is_bounded
	succeeds stop "$("$hutch" ls --json | jq -r '.[0].name')"
	await is_gone "$pid"
}

@test "--timeout ends a flood that nobody reads" {
	mkfifo "$scratch/unread"
	status=0
	hutch_run --timeout 200ms -- 'ignore-signals; repeat 1000000000 echo {}' </dev/null 1<>"$scratch/unread" || status=$?
	((status == 124))
}
