#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; the helpers set the variables
# shellcheck disable=SC2030,SC2031 # each test has its own variables
load helpers
load servers

# inside NAME SCRIPT
inside() {
	succeeds exec "$1" -- bash -euc "$2" </dev/null
}

# exits STATUS COMMAND [ARG...]
exits() {
	succeeds "${@:2}" </dev/null || true
	((status == $1))
}

listed() {
	"$hutch" ls --json | jq -er ".[0] | $1"
}

# Makes the state of the VM "dev" that many seconds older.
age_by() {
	local state=$HOME/.local/share/hutch/vms/dev/state/state.json
	jq ".born -= $1" "$state" >"$scratch/state" && cp "$scratch/state" "$state"
}

# bats test_tags=core
@test "a VM keeps its disk across stops, and a reset destroys all but the workspace" {
	local first
	printf '#!/bin/sh\r\necho set up >>~/log; echo run >>runs\r\n' >setup.sh
	export TOKEN=$real
	create dev --setup setup.sh --secret TOKEN@api.test
	[[ $(listed .state) == stopped ]]
	inside dev 'echo "touch changed" >setup.sh; sudo touch /usr/kept; echo task >>~/log; echo $TOKEN'
	first=$out
	refuses '--env cannot set it too' exec dev -e TOKEN -- true
	[[ $(listed .state) == running ]]
	succeeds stop dev
	[[ $(listed .state) == stopped ]]
	inside dev 'test -e /usr/kept; grep -qx "write back" /sys/block/vdb/queue/write_cache
		grep -c ^hutch: /etc/passwd; xargs <~/log; echo $TOKEN'
	[[ $out == $'1\nset up task\n'"$first" ]]
	succeeds reset dev
	inside dev 'test ! -e /usr/kept; cat ~/log; echo $TOKEN'
	[[ $out == $'set up\nhutch_'* && $out != *"$first" ]]
	succeeds rm dev
	[[ $(echo *) == 'runs setup.sh' && $(wc -l <runs) == 2 ]]
	[[ -z $(find "$HOME"/.local/{share/hutch/vms,state/hutch/sockets} -mindepth 1) ]]
}

@test "exec has its own streams, status, folder and user, and several run at once" {
	create dev
	mkdir inner
	"$hutch" exec dev -- sh -c 'until test -e /tmp/go; do sleep 0.2; done; echo first' >"$scratch/first" 3>&- &
	background+=("$!")
	cd inner
	capture "$hutch" exec dev -e A=b sh -c 'touch /tmp/go; cat; echo "$A $PWD"; echo error >&2; exit 3' <<<input 3>&-
	[[ $status == 3 && $out == $'input\n'"b $workspace/inner" && $err == *error ]]
	await grep -q first "$scratch/first"
	succeeds exec --root dev id -u
	[[ $out == 0 ]]
	exits 127 exec dev -- missing
	has "$err" 'command not found'
	exits 124 exec dev --timeout 1s -- sleep 1000
	exits 125 exec dev --root -- sh -c 'kill -9 $PPID'
	has "$err" 'lost the task'
	[[ $("$hutch" exec dev -- yes </dev/null | head -n 1) == y ]]
	inside dev 'getent hosts blocked.test || true; ! pgrep -x "yes|sleep"'
	has "$err" "'hutch log dev --denied'"
	has "$("$hutch" log dev --denied)" blocked.test
	[[ $(stat -c %a "$HOME"/.local/state/hutch/sockets{,/dev} | xargs) == '700 600' ]]
	succeeds stop dev
	has "$err" 'blocked blocked.test'
}

@test "a task is detached, outlives its terminal, and is attached again" {
	create dev
	open_screen
	type_line "$hutch exec dev -e 'PS1=guest> ' -- bash --norc"
	await shows '^guest>'
	type_line 'kept=value'
	screen send-keys C-] d
	await shows 'to come back: hutch attach dev 1'
	type_line "clear; $hutch attach dev"
	type_line 'echo "$kept one"; until test -e go; do sleep 0.2; done; echo "while away"; touch done'
	await shows 'value one'
	screen kill-server
	touch go
	await test -e 'done'
	[[ $(listed '.tasks[0].command') == 'bash --norc' ]]
	open_screen
	type_line "$hutch attach dev 1; echo status \$?"
	await shows '^while away'
	type_line 'echo "$kept $(stty size)"; exit 7'
	await shows 'status 7'
	shows 'value 30 100'
	succeeds exec -d dev -- sh -c 'echo unseen; exit 5'
	[[ $out == 2 ]]
	await listed '.tasks[0].ended'
	exits 5 attach dev
	[[ $out == unseen* ]]
	succeeds exec -d dev --timeout 1s -- sleep 1000
	await listed '.tasks[0].ended'
	exits 124 attach dev
	refuses 'no such task' attach dev
}

@test "a VM from run is listed, takes a second task, and has its rules and ports changed" {
	local name port
	serve_nginx api.test
	start_task "${site[@]}" -- sh -c 'touch /tmp/first ready; exec perl -MIO::Socket::INET -e "
		\$server = IO::Socket::INET->new(LocalAddr => q(127.0.0.1:3000), Listen => 9); print { \$server->accept } q(guest) while 1"'
	name=$(listed .name)
	[[ $(listed .workspace) == "$workspace" ]]
	inside "$name" 'test -e /tmp/first; ! curl -sS https://api.test/by-default'
	succeeds update "$name" --allow 'GET api.test' -p 0:3000
	port=$(listed '.ports[0].host')
	[[ $(socat -u "TCP:127.0.0.1:$port" -) == guest ]]
	inside "$name" 'curl -fsS https://api.test/page; ! curl -fsS -d data https://api.test/by-method'
	succeeds exec -d "$name" -- bash -c 'exec 3<>/dev/tcp/api.test/80; touch open; cat <&3; touch cut'
	await test -e open
	succeeds update "$name" --remove 'GET api.test' --unpublish "$port"
	await test -e cut
	inside "$name" '! curl -sS https://api.test/by-removal'
	[[ -z $(ss -Hltn "sport $port") ]]
	lacks "$(access_log)" /by-
	refuses 'no allow or deny of yours' update "$name" --remove other.test
	refuses '--memory cannot be changed' update "$name" --memory 1G
	succeeds stop "$name"
	finish_task
	((status == 143))
}

@test "an overdue VM never starts on its old disk, and the policy is read at each start" {
	echo shared >"$HOME/notes"
	create dev --read ../notes
	cd /
	inside dev 'cp ../notes ~/old'
	succeeds stop dev
	has "$("$hutch" ls)" 'in 6d23h'
	age_by $((6 * 86400))
	write_policy <<<$'[task]\nenv = A=later'
	inside dev 'test -e ~/old; test $A = later'
	succeeds stop dev
	age_by 86400
	has "$("$hutch" ls)" overdue
	inside dev 'test ! -e ~/old'
	has "$err" 'dev is past its reset'
	(($(listed .age_seconds) < 86400))
}

# bats test_tags=slow
@test "a running VM warns its tasks and resets, also if it slept through the deadline" {
	local supervisor deadline start=$SECONDS
	create dev --reset-every 1h
	inside dev 'touch ~/old'
	succeeds stop dev
	# Enough is left for one more start, however busy the host is.
	age_by $((3600 - 5 - 4 * (SECONDS - start) - $(listed .age_seconds)))
	"$hutch" exec dev -- sh -c 'trap "sleep 1; test -e ~/old && echo graceful; exit" TERM; touch ready; while :; do sleep 1 & wait; done' \
		>"$scratch/out.task" 2>"$scratch/err.task" </dev/null 3>&- &
	pid=$!
	background+=("$pid")
	await test -e ready
	supervisor=$(listed .pid) deadline=$(date -d "$(listed .next_reset)" +%s)
	kill -STOP "$supervisor"
	has_passed() {
		(($(date +%s) > deadline))
	}
	await has_passed
	kill -CONT "$supervisor"
	finish_task
	[[ $out == graceful ]]
	has "$err" 'dev is due for its reset'
	await is_gone "$supervisor"
	[[ ! -e $HOME/.local/share/hutch/vms/dev/state ]]
	inside dev 'test ! -e ~/old'
}

@test "after kill -9 at any point the next command finds the old state or the new, with what was synced" {
	local delay command victim
	for delay in 0.005 0.02 0.04; do
		timeout -s KILL "$delay" "$hutch" create dev --engine "$ENGINE" || true
		[[ $("$hutch" ls --json) == '[]' ]] || succeeds rm dev
	done
	create dev
	inside dev 'dd status=none conv=fsync of=~/synced <<<whole; sync ~'
	kill -9 "$(listed .pid)"
	inside dev 'cat ~/synced'
	[[ $out == whole ]]
	for command in stop:0.01 stop:0.05 reset:0.01 reset:0.1 reset:0.3; do
		inside dev 'test ! -e ~/synced || grep -x whole ~/synced; dd status=none conv=fsync of=~/synced <<<whole; sync ~'
		[[ $out == whole || $command == reset* ]]
		victim=$(listed .pid)
		timeout -s KILL "${command#*:}" "$hutch" "${command%:*}" dev 3>&- || true
		kill -9 "$victim" 2>/dev/null || true
	done
	inside dev true
}

@test "files are copied in and out, but not through a planted symlink or onto protected names" {
	create dev
	mkdir -p "$HOME"/{source/deep,target,elsewhere}
	head -c 1M /dev/urandom >"$HOME/source/deep/data"
	install -m 755 /dev/null "$HOME/source/program"
	ln -s ../elsewhere "$HOME/source/link"
	succeeds cp "$HOME/source" dev:/tmp
	succeeds cp dev:/tmp/source "$HOME/target"
	diff -r --no-dereference "$HOME"/{source,target/source}
	[[ -x $HOME/target/source/program ]]
	inside dev 'cd /tmp/source; rm link; mkdir link .git; touch link/planted CLAUDE.md .git/config; ln -s '"$HOME/elsewhere $workspace/out"
	ln -sfn "$HOME/elsewhere" "$HOME/target/source/link"
	exits 1 cp dev:/tmp/source "$HOME/target"
	has "$err" "cannot store $HOME/target/source/link"
	exits 1 cp dev:/tmp/source "$HOME/fresh"
	has "$err" "left out $HOME/fresh/CLAUDE.md"
	[[ $(find "$HOME/fresh" -maxdepth 1 | wc -l) == 4 && -z $(ls "$HOME/elsewhere") ]]
	refuses 'by a symlink' cp dev:/etc/passwd out/passwd
	refuses 'by a symlink' cp out/key dev:/tmp
	write_policy <<<$'[workspace]\ndeny-read = ~/source/deep'
	refuses 'no guest may read' cp "$HOME/source" dev:/tmp
	exits 1 cp dev:/missing .
	has "$err" 'cannot copy /missing: No such file'
	exits 1 cp "$HOME/source/program" dev:/etc
	has "$err" 'Permission denied'
	succeeds cp --root "$HOME/source/program" dev:/etc
}

# bats test_tags=core,pages
@test "memory that the guest frees returns to the host" {
	local vm
	start_task --memory 1G -- sh -c 'head -c 160M /dev/zero >/dev/shm/held; touch ready
		until test -e go; do sleep 0.2; done; rm /dev/shm/held; sleep 1000'
	vm=$(child_named "$([[ $ENGINE == kvm ]] && echo hutch-vm || echo qemu)")
	resident() {
		awk '/^VmRSS/ { print int($2 / 1024) }' "/proc/$vm/status"
	}
	has_shrunk() {
		(($(resident) < full - 100))
	}
	full=$(resident)
	touch go
	await has_shrunk
}

@test "mistakes, a failing set-up and a newer format are refused with their causes" {
	refuses 'is not a name for a VM' create ../up
	refuses 'with its unit' create dev --reset-every 7
	refuses 'there is no VM named dev' exec dev -- true
	echo 'exit 4' >setup.sh
	refuses 'ended with status 4' create dev --engine "$ENGINE" --setup setup.sh
	[[ $("$hutch" ls --json) == '[]' ]]
	ln -s /etc/passwd linked.sh
	refuses 'by a symlink' create dev --setup linked.sh
	create dev
	refuses 'already' create dev
	refuses "--allow is the VM's" exec dev --allow a.test -- true
	sed -i 's/"version": 1/"version": 2/' "$HOME/.local/share/hutch/vms/dev/state/state.json"
	refuses 'use a newer hutch' exec dev -- true
	succeeds rm dev
}

# bats test_tags=slow
@test "package caches last between a project's runs by choice, until they expire, and nothing else does" {
	script --keep-caches <<<'touch ~/.npm/kept ~/.cache/kept ~/other'
	script --keep-caches <<<'test -e ~/.npm/kept -a -e ~/.cache/kept -a ! -e ~/other'
	script --keep-caches --reset-every 1s <<<'test ! -e ~/.npm/kept'
	succeeds prune --all
	has "$out" "the caches of $workspace"
	[[ -z $(ls "$HOME/.local/share/hutch/caches") ]]
}

# bats test_tags=slow
@test "a secret whose command can get no process gives a 502, and the VM lives" {
	serve_nginx api.test
	write_policy <<<$'[secret TOKEN]\nhosts = api.test\ncommand = echo a-real-value'
	create dev "${site[@]}"
	succeeds start dev
	prlimit --pid "$(listed .pid)" --nproc=1:
	inside dev 'curl -s -w %{http_code} -H "Authorization: Bearer $TOKEN" https://api.test/page'
	[[ $out == *502 ]]
	prlimit --pid "$(listed .pid)" --nproc="$(ulimit -Su):"
	await inside dev 'curl -fsS -H "Authorization: Bearer $TOKEN" https://api.test/page'
	succeeds stop dev
	has "$err" 'could not get the secret TOKEN: cannot start its command'
}
