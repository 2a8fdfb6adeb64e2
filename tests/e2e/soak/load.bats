#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; the helpers set the variables
load ../helpers

@test "many runs in a row all succeed, and leave no process or file" {
	local round
	for ((round = 0; round < ${ROUNDS:-200}; round++)); do
		task -- sh -c "echo $round; exit $((round % 100))" </dev/null
		[[ $status == $((round % 100)) && $out == "$round" ]]
	done
	[[ -z $(find "$HOME" ! -type d ! -name '*.jsonl' ! -path '*/undo/*') ]]
	holds_nothing() {
		! grep -qsF "$workspace" /proc/[0-9]*/mountinfo
	}
	await holds_nothing
}

@test "of eight VMs at once, none reaches another's server or its published port" {
	local number tasks=()
	for number in {1..8}; do
		hutch_run --memory 256M --cpus 1 --allow '198.18.0.0/15:8000,*.test:8000' -p 0:8000 -- bash -ec "
			perl -MIO::Socket::INET -e '\$server = IO::Socket::INET->new(LocalPort => 8000, Listen => 9);
				open F, q(>), q(up-$number); while (\$client = \$server->accept) { print \$client $number; close \$client }' &
			until [[ -e ports ]]; do sleep 1; done
			cat </dev/tcp/198.18.0.2/8000 >seen-$number
			for place in 198.18.0.{1,3}/8000 \$(sed 's|^|198.18.0.1/|' ports); do
				timeout 20 bash -c 'cat </dev/tcp/\$0' \$place 2>/dev/null &
			done | cat >>seen-$number" </dev/null 2>"$scratch/$number.err" &
		tasks+=("$!")
	done
	for number in {1..8}; do
		await test -e "up-$number"
	done
	grep -ohP '127\.0\.0\.1:\K[0-9]+' "$scratch"/?.err >found
	[[ $(while read -r number; do cat <"/dev/tcp/127.0.0.1/$number"; done <found) == 12345678 ]]
	mv found ports
	for number in {1..8}; do
		wait "${tasks[number - 1]}"
		[[ $(<"seen-$number") == "$number" ]]
	done
}
