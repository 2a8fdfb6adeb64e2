#!/usr/bin/env bats
# shellcheck disable=SC2154 # the helpers set the variables
# shellcheck disable=SC2030,SC2031 # each test has its own variables
# Finding, changing and stopping VMs, also when something about them is broken.
load helpers

# listed NAME FIELD
listed() {
	"$hutch" ls --json | jq -r --arg name "$1" ".[] | select(.name == \$name) | .$2"
}

@test "a VM is found by its folder or the start of its name, and several are listed" {
	mkdir inner other "$HOME/elsewhere"
	refuses 'this folder has no VM' exec -- pwd
	create develop
	create device -w inner
	cd other
	succeeds exec -- pwd </dev/null
	[[ $out == "$workspace/other" && $err != *outside* && $(listed device state) == stopped ]]
	cd ../inner
	succeeds exec -d -- true
	[[ $(listed device state) == running ]]
	succeeds update --allow site.test
	has "$err" 'changed device'
	cd "$HOME/elsewhere"
	succeeds exec devel -- pwd </dev/null
	[[ $out == "$workspace" && $err == *"so the task runs in $workspace" ]]
	succeeds exec -q -- develop pwd </dev/null
	[[ $out == "$workspace" && -z $err ]]
	refuses 'choose from develop, device' exec dev -- touch ran
	cd "$workspace"
	create second
	succeeds exec -- true </dev/null
	[[ $(listed second state) == stopped ]]
	succeeds start sec
	refuses 'name one of develop, second' update --allow site.test
}

@test "stop, reset and rm take no guess, and check all their names first" {
	local command
	create dev
	succeeds start dev
	pid=$(listed dev pid)
	for command in stop reset rm; do
		refuses 'write the whole name: dev' "$command" de
		refuses 'there is no VM named other' "$command" dev other
	done
	refuses 'hutch kill dev 3' stop dev 3
	[[ $(listed dev pid) == "$pid" ]]
	succeeds rm dev dev
	is_gone "$pid"
}

@test "policy show gives what is in force in a VM, and at its next start" {
	create dev --allow first.test,@github
	succeeds start dev
	succeeds update --allow later.test --remove first.test --remove @github -p 0:80
	succeeds policy show
	[[ $out == *'allow = later.test'* && $out == *"publish = $(listed dev 'ports[0].host'):80"* ]]
	[[ $out != *first.test* && $out != *github* ]]
	succeeds policy show -w .
	lacks "$out" .test
	succeeds stop dev
	succeeds policy show de --json
	jq -e '.vm == "dev" and (.running | not) and any(.settings[]; .value == "first.test")' <<<"$out"
	lacks "$out" later.test
}

@test "update --save keeps a grant for the workspace, once, and nothing that was refused" {
	local file=$HOME/.config/hutch/policy.ini before
	serve_http
	printf '# mine\n[network]\nresolve = site.test:80=%s:8080' "$address" | write_policy
	create dev
	succeeds exec -- refused get site.test/page </dev/null
	succeeds update --save --allow site.test,@github
	succeeds exec -- get site.test/page </dev/null
	script <<<'get site.test/page'
	before=$(<"$file")
	[[ $before == '# mine'*$':8080\n\n[project ~/project]\nallow = site.test\nallow = @github' ]]
	succeeds update dev --allow site.test --save
	refuses 'only adds' update --save --remove site.test
	refuses 'a host, not a URL' update --save --allow https://other.test/
	refuses "'a.test" update --save --allow $'a.test\nunprotect = git-hooks'
	[[ $(<"$file") == "$before" ]]
	succeeds stop dev
	succeeds update --save --deny site.test
	succeeds exec -- refused get site.test/page </dev/null
}

@test "a VM's options are shown, and changed for its next start if they are all valid" {
	mkdir "$HOME/extra"
	create dev --allow a.test,b.test -e WORD=old --read ../extra --cpus 1
	succeeds start dev
	succeeds options --unset env -e WORD=new --unset allow=a.test --allow b.test,c.test --cpus 2 --root
	has "$err" "until 'hutch stop dev'"
	succeeds options de
	[[ $(grep -E 'allow|cpus|env|root' <<<"$out" | xargs) == '--env WORD=new --allow b.test --allow c.test --cpus 2 --root' ]]
	local before=$out
	refuses 'from 1 to 64' options dev --allow d.test --cpus 0
	refuses 'has no option --docker' options dev --unset docker
	refuses 'cannot be changed' options dev --copy
	succeeds options dev
	[[ $out == "$before" ]]
	succeeds exec -- env WORD </dev/null
	[[ $out == old ]]
	succeeds stop dev
	rmdir "$HOME/extra"
	succeeds options dev --unset read --json
	jq -e '.name == "dev" and any(.options[]; . == "--cpus=2")' <<<"$out"
	succeeds exec -- env WORD </dev/null
	[[ $out == new ]]
}

@test "a VM that has lost its socket, or is frozen, shows so and is stopped" {
	local fault
	create dev
	for fault in socket frozen frozen-socket state; do
		succeeds start dev
		pid=$(listed dev pid)
		background+=("$pid")
		[[ $fault != *socket ]] || rm "$HOME/.local/state/hutch/sockets/dev"
		[[ $fault != state ]] || rm -r "$HOME/.local/state/hutch"
		[[ $fault != frozen* ]] || { kill -STOP "$pid" && await grep -q 'State:.T' "/proc/$pid/status"; }
		[[ $(listed dev state) == "$([[ $fault == frozen* ]] && echo suspended || echo unreachable)" ]]
		refuses "'hutch stop dev'" exec -- true
		succeeds stop dev
		lacks "$err" killed
		await is_gone "$pid"
		[[ $(listed dev state) == stopped ]]
	done
	succeeds start dev
	rm "$HOME/.local/state/hutch/sockets/dev"
	succeeds rm dev
	start_task -- 'touch ready; sleep 1000'
	rm "$HOME"/.local/state/hutch/sockets/*
	succeeds stop "$("$hutch" ls --json | jq -r '.[] | select(.state == "unreachable") | .name')"
	finish_task
	((status == 143))
}

@test "the pid in what a killed supervisor has left is never signalled" {
	local file=$HOME/.local/share/hutch/vms/dev/supervisor
	create dev
	succeeds start dev
	pid=$(listed dev pid)
	kill -9 "$pid"
	await is_gone "$pid"
	sleep 1000 3>&- &
	background+=("$!")
	sed -i "s/\"pid\":$pid,/\"pid\":$!,/" "$file" "$HOME"/.local/state/hutch/logs/*
	grep "\"pid\":$!," "$file"
	succeeds stop dev
	[[ $(listed dev state) == stopped && $(ps -o stat= -p "$!") == S* ]]
}

@test "a VM of the first release is stopped without its socket, or frozen" {
	local state=$HOME/.local/state/hutch
	create old
	mkdir -p "$state"/{sockets,logs}
	start_old() {
		python3 "$top/tests/host/first_release.py" "$state/sockets/old" "$scratch/requests" \
			"$HOME/.local/share/hutch/vms/old/lock" "$state/logs/$1.jsonl" 3>&- &
		pid=$!
		background+=("$pid")
		await test -S "$state/sockets/old"
	}
	start_old 20260101-000000-000000000
	rm "$state/sockets/old"
	[[ $(listed old state) == unreachable ]]
	succeeds stop old
	is_gone "$pid"
	start_old 20260102-000000-000000000
	kill -STOP "$pid"
	succeeds stop old
	[[ $(<"$scratch/requests") == stop ]]
}

@test "a damaged record spoils only its own row" {
	local vms=$HOME/.local/share/hutch/vms name
	for name in cut empty good state; do
		create "$name"
	done
	truncate -s 20 "$vms/cut/vm.json"
	echo '{"version": 1}' >"$vms/empty/vm.json"
	echo >"$vms/state/state/state.json"
	succeeds ls
	[[ $(awk 'NR > 1 && /^[a-z]/ { print $2 }' <<<"$out" | xargs) == 'unreadable unreadable stopped unreadable' ]]
	[[ $out == *"'hutch rm cut'"* && $out == *"'hutch reset state'"* ]]
	succeeds exec go -- true </dev/null
	succeeds prune
	refuses 'is damaged' exec empty -- true
	succeeds rm cut empty
	succeeds reset state
	[[ $(listed state state) == stopped ]]
}
