#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2030,SC2031,SC2154 # the guest expands what is quoted; the helpers set the variables
load ../helpers

# Each number that it prints has been synced to a file before.
work='perl -MIO::Handle -e "\$| = 1; open F, q(>), q(synced) or die; for (1..1e9) { syswrite F, qq(\$_\n) and F->sync or die; print qq(\$_\n) }" &
	while :; do curl -s -o /dev/null site.test/page; curl -s other.test/by-name; done'

has_children() {
	mapfile -t children < <(pgrep -P "$pid" 'hutch-|qemu')
	((${#children[@]} == $([[ $ENGINE == kvm ]] && echo 4 || echo 5)))
}

has_printed() {
	[[ $(tr -d '\r' <"$scratch/out.task") == *$'1\n'* ]]
}

@test "whichever process is killed, and whenever, hutch names it and leaves nothing broken" {
	local round child name terminal modes last
	serve_http
	mkfifo "$scratch/keys"
	RANDOM=1
	for ((round = 0; round < ${ROUNDS:-200}; round++)); do
		rm -f synced "$scratch/out.task"
		env SHELL=/bin/bash script -qfc "stty -g; ${hutch@Q} run ${machine[*]@Q} --allow site.test \
			--resolve site.test:80=$address:8080,other.test:80=$address:8080 -- sh -c ${work@Q}
			echo status \$?; stty -g" /dev/null 0<>"$scratch/keys" >"$scratch/out.task" 3>&- &
		terminal=$!
		await pgrep -f "^$hutch run .*$address"
		pid=$(pgrep -of "^$hutch run .*$address")
		background=("${background[0]}" "$pid")
		await has_children
		# Half of the rounds fall in the boot.
		((RANDOM % 2)) || await has_printed
		sleep "$((RANDOM % 2)).$((RANDOM % 100))"
		children+=("$pid")
		child=${children[RANDOM % ${#children[@]}]}
		name=$(sed 's/^hutch-//; s/^qemu.*/qemu/' "/proc/$child/comm")
		echo "round $round: $name"
		kill -9 "$child"
		await is_gone "$terminal"
		out=$(tr -d '\r' <"$scratch/out.task")
		tail <<<"$out"
		modes=$(head -n 1 <<<"$out")
		if ((child == pid)); then
			# It cannot restore the terminal or remove its socket. A shell does one, the next command the other.
			has "$out" 'status 137'
			[[ $("$hutch" ls --json) == '[]' ]]
		else
			has "$out" "the $name process was killed by signal 9"
			has "$out" 'status 125'
			[[ $out == *$'\n'"$modes" ]]
		fi
		last=$(grep -xE '[0-9]+' <<<"$out" | tail -n 1) || true
		[[ -z $last ]] || cmp -n "$(seq "$last" | wc -c)" synced <(seq "$last")
		for child in "${children[@]}"; do
			await is_gone "$child"
		done
		[[ -z $(find "$HOME/.local/state/hutch" ! -type d ! -name '*.jsonl' ! -path '*/undo/*') ]]
	done
	lacks "$(server_log)" /by-
}

@test "a workspace that is moved or deleted under a task, or a full state folder, is an error and no more" {
	start_task -- sh -c 'touch ready; until [ -e moved ]; do sleep 0.2; done; echo kept >file'
	mv "$workspace" "$HOME/elsewhere"
	touch moved
	finish_task
	[[ $status == 0 && $(<"$HOME/elsewhere/file") == kept && ! -e $workspace ]]

	mkdir "$workspace"
	cd "$workspace"
	start_task -- sh -c 'touch ready; while [ -e ready ]; do sleep 0.2; done; echo lost >file'
	rm -r "$workspace"
	finish_task
	[[ $status != @(0|125) && ! -e $workspace ]]

	mkdir "$workspace" "$scratch/small"
	cd "$workspace"
	XDG_STATE_HOME=$scratch/small capture unshare -Urm sh -c 'mount -t tmpfs -o size=4k small "$XDG_STATE_HOME"
		head -c 4k /dev/zero >"$XDG_STATE_HOME/filler"; exec "$@"' - "$hutch" run "${machine[@]}" -- touch ran
	[[ $status == 125 && $err == *'No space left'* && ! -e ran ]]
}

@test "a closed standard output is as good as none, and a lost terminal ends the VM" {
	local child
	hutch_run -- sh -c 'seq 100000 && touch written' >&- <&-
	[[ -e written ]]

	open_screen
	type_line "${hutch@Q} run ${machine[*]@Q} --allow site.test -- sh -c 'trap \"\" HUP; touch ready; yes; sleep 1000' $address"
	await test -e ready
	pid=$(pgrep -of "^$hutch run .*$address")
	background+=("$pid")
	await has_children
	screen kill-server
	for child in "$pid" "${children[@]}"; do
		await is_gone "$child"
	done
	[[ -z $(find "$HOME/.local/state/hutch" ! -type d ! -name '*.jsonl' ! -path '*/undo/*') ]]
}
