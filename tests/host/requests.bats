#!/usr/bin/env bats
# shellcheck disable=SC2154 # the helpers set the variables
# shellcheck disable=SC2030,SC2031 # each test has its own variables
# What a supervisor does for its clients, and what it refuses them.
load helpers
load ../e2e/administer

listed() {
	"$hutch" ls --json | jq -er ".[0] | $1"
}

ended_with() {
	"$hutch" log dev --json | jq -es --argjson task "$1" --argjson status "$2" \
		'any(.event == "exec-exit" and .task == $task and .status == $status)'
}

@test "a task's deadline holds when it is detached, when its client is killed, and against its guest" {
	create dev
	succeeds exec -d dev --timeout 200ms -- sleep 1000
	await ended_with 1 143
	capture "$hutch" attach dev 1 </dev/null 3>&-
	[[ $status == 124 && $err == *'after its --timeout of 0.2 s'* ]]
	"$hutch" exec dev --timeout 2s -- 'touch ready; sleep 1000' </dev/null 3>&- &
	pid=$!
	background+=("$pid")
	await test -e ready
	kill -9 "$pid"
	await ended_with 2 143
	succeeds exec -d dev -- 'await go; exit 3'
	touch go
	await ended_with 3 3
	capture timeout "$patience" "$hutch" exec dev --timeout 500ms -- freeze </dev/null 3>&-
	((status == 124))
	ended_with 4 124
	kill -9 "$(listed .pid)"
}

@test "a request is held to the administrator's limits for the VM's profile, as they are now" {
	administer <<<$'[profile tight]\nforbid = publish\nmax-age = 1h'
	create dev --profile tight
	succeeds exec dev --timeout 30m -- true </dev/null
	refuses "above the administrator's max-age" exec dev --timeout 2h -- touch ran
	refuses 'forbids publish' update dev --deny a.test -p 0:80
	lacks "$("$hutch" log dev)" a.test
	succeeds update dev --host-port 1
	printf '[limits]\nforbid = host-port\n' >"$scratch/etc/hutch/policy.d/later.ini"
	refuses 'forbids host-port' update dev --host-port 2
	[[ ! -e ran && $(listed '.ports | length') == 0 ]]
}

@test "an update is checked whole before any of it is done, and can give a VM its first network" {
	serve_http
	create dev --resolve "site.test:80=$address:8080"
	succeeds exec dev -- refused get site.test/before </dev/null
	refuses 'nothing published' update dev --allow site.test --unpublish 1
	succeeds exec dev -- refused get site.test/half </dev/null
	succeeds update dev --allow site.test,@pypi
	succeeds exec dev -- get site.test/page </dev/null
	[[ $out == served && $(server_log | grep -c url:) == 1 ]]
	succeeds update dev --remove @pypi
	refuses 'no allow or deny of yours' update dev --remove @pypi
}

@test "a brokered secret's value is kept out of a task by the supervisor, whatever its client knows" {
	TOKEN=a-real-value-of-some-length create dev --secret TOKEN@api.test
	TOKEN=a-real-value-of-some-length succeeds start dev
	refuses "is in the task's command" exec dev -- write leaked a-real-value-of-some-length
	succeeds exec dev -- write harmless a-value </dev/null
	[[ ! -e leaked ]]
}

@test "a supervisor that can get no thread or process refuses those requests, and lives" {
	local supervisor port
	echo 'file x new' >tree
	create dev --ask --ask-timeout 100ms -p 0:80
	create offline
	succeeds start dev offline
	port=$(listed '.ports[0].host')
	for supervisor in $("$hutch" ls --json | jq '.[].pid'); do
		prlimit --pid "$supervisor" --nproc=1:
	done
	refuses 'cannot start a process for the copy' cp dev:tree result
	refuses 'cannot start the gateway' update offline --allow site.test
	[[ -z $(socat -u "TCP:127.0.0.1:$port" -) ]]
	succeeds exec dev -- 'refused hutch-read /etc/hostname; refused get unlisted.test/' </dev/null
	for supervisor in $("$hutch" ls --json | jq '.[].pid'); do
		prlimit --pid "$supervisor" --nproc="$(ulimit -Su):"
	done
	succeeds cp dev:tree result
	succeeds update offline --allow site.test
	succeeds stop dev
	"$hutch" log dev --json | jq -es 'last.event == "exit"'
}

@test "under any limit on processes a run works or names the cause, and one that had begun closes its log" {
	local limit=0 causes=
	mkfifo "$scratch/input"
	for ((status = 125; status == 125 && limit < 100; limit++)); do
		rm -rf "$HOME/.local/state"
		# In a namespace of its own, only these processes count.
		capture timeout "$patience" unshare --map-current-user prlimit --nproc="$limit" \
			"$hutch" run -q "${machine[@]}" -- sleep 1 <>"$scratch/input" 3>&-
		[[ $status == 0 || $err == *'Resource temporarily unavailable'* || $err == *'guest panicked'* ]]
		if has "$err" "a thread for the task's streams"; then
			"$hutch" log --json | jq -es 'last | .event == "exit" and .status == 125'
			causes+=streams
		fi
	done
	((status == 0))
	has "$causes" streams
}

@test "a VM of the first release is listed, has its questions answered and is stopped, and takes no task" {
	mkdir -p "$HOME/.local/state/hutch/sockets"
	python3 "$top/tests/host/first_release.py" "$HOME/.local/state/hutch/sockets/old" "$scratch/requests" 3>&- &
	pid=$!
	background+=("$pid")
	await test -S "$HOME/.local/state/hutch/sockets/old"
	[[ $(listed '.name + " " + .state') == 'old running' ]]
	refuses "started by another version of hutch; run 'hutch stop old'" exec old -- true
	succeeds approve --once <<<y
	has "$out" 'Allowed, once.'
	succeeds stop old
	await is_gone "$pid"
	[[ $(<"$scratch/requests") == $'answer 1\nstop' ]]
}
