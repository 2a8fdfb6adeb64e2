#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; the helpers set the variables
load ../helpers

prepare_floods() {
	cp "$top/tests/e2e/soak/floods.py" .
	mkdir many .claude
	(cd many && seq 17000 | xargs touch)
	serve 7000 python3 -c 'import socket, sys
server = socket.create_server((sys.argv[1], 7000), backlog=4096)
server.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
import signal; signal.pause()' "$address"
	mkfifo "$scratch/unread"
	options=(--disk 128M --allow 'sink.test:7,*.wild.test' --resolve "sink.test:7=$address:7000")
}

# No process of the supervisor $pid has had more than $1 MiB beyond the guest's RAM, or has more descriptors than it may.
is_bounded() {
	local process name peak limit descriptors
	for process in "$pid" $(pgrep -P "$pid" hutch-); do
		name=$(<"/proc/$process/comm")
		peak=$(awk '/^VmHWM/ { print int($2 / 1024) }' "/proc/$process/status")
		descriptors=$(find "/proc/$process/fd/" -mindepth 1 | wc -l)
		echo "$name: $peak MiB, $descriptors descriptors"
		case $name in
		hutch-vm) limit=(1088 16576) ;;
		hutch-stack | hutch-gateway) limit=("$1" 4160) ;;
		*) limit=(32 64) ;;
		esac
		((peak <= limit[0] && descriptors <= limit[1])) || return
	done
	(($(du -sm "$HOME/.local/state" | cut -f 1) < 64))
}

@test "a flood of any kind leaves hutch bounded, and stop working" {
	local flood
	prepare_floods
	create victim "${options[@]}"
	for flood in forks memory disk output names connections inodes denials; do
		echo "$flood"
		"$hutch" exec victim -- sudo python3 floods.py "$flood" </dev/null 1<>"$scratch/unread" 3>&- &
		background+=("$!")
		await test -e "flooded-$flood"
		[[ $flood != forks ]] || sleep 20
		pid=$(ps -o ppid= -p "$(grep -lsF "$workspace" /proc/[0-9]*/mountinfo | head -n 1 | cut -d / -f 3)" | tr -d ' ')
		is_bounded "$([[ $flood == connections ]] && echo 512 || echo 64)"
		succeeds stop victim
		await is_gone "$pid"
		kill -9 "${background[-1]}" || true
	done
}

@test "--timeout ends all the floods at once" {
	prepare_floods
	status=0
	hutch_run "${options[@]}" --timeout 60s -- sudo bash -c 'trap "" TERM
		for flood in disk output names connections inodes denials; do python3 floods.py $flood & done
		sleep 20; tail /dev/zero & : >flooded-all; bomb() { while :; do bomb & done; }; bomb 2>/dev/null' \
		</dev/null 1<>"$scratch/unread" || status=$?
	[[ $status == 124 && -e flooded-all ]]
}

@test "TCP segments that can never be passed on end the VM, and not the host's memory" {
	prepare_floods
	task "${options[@]}" -- sudo python3 floods.py segments </dev/null
	[[ $status == 125 && -e flooded-segments ]]
	has "$err" 'the stack process'
}
