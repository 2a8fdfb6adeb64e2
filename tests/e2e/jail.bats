#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; helpers.bash sets the variables
load helpers
load takeover

waiting_task() {
	start_task --allow site.test -- sh -c 'touch ready; sleep 1000'
	mapfile -t children < <(pgrep -P "$pid")
	if [[ $ENGINE == emulated ]]; then
		((${#children[@]} == 5))
	else
		((${#children[@]} == 4))
	fi
}

# bats test_tags=core
@test "every child is jailed, only the gateway has the host's network, and kill -9 leaves nothing" {
	local child space name
	echo canary >"$HOME/canary"
	HOST_SECRET=hidden waiting_task 7<"$HOME/canary"
	for child in "${children[@]}"; do
		name=$(<"/proc/$child/comm")
		echo "$name"
		for space in user mnt pid ipc; do
			[[ $(readlink "/proc/$child/ns/$space") != "$(readlink "/proc/$pid/ns/$space")" ]]
		done
		[[ $(readlink "/proc/$child/ns/net") == "$(readlink "/proc/$pid/ns/net")" ]] && shares=yes || shares=no
		[[ $shares == "$([[ $name == hutch-gateway ]] && echo yes || echo no)" ]]
		grep -qx $'Seccomp:\t2' "/proc/$child/status"
		grep -qx $'NoNewPrivs:\t1' "/proc/$child/status"
		grep -qxE $'CapPrm:\t0+'"$([[ $name != hutch-vm ]] || echo 2)" "/proc/$child/status"
		[[ -d /proc/$child/root/. && ! -e /proc/$child/root$HOME/canary && ! -e /proc/$child/root/etc/passwd ]]
		[[ $(wc -c <"/proc/$child/environ") == 0 ]]
		[[ -z $(find "/proc/$child/fd" -lname '*canary' -o -lname '/dev/*') ]]
	done

	# No process or disk is left, nor after the next command a socket.
	rm "$HOME/canary"
	kill -9 "$pid"
	for child in "${children[@]}"; do
		await is_gone "$child"
	done
	[[ -d $HOME/.local/state/hutch ]]
	[[ $("$hutch" ls --json) == '[]' ]]
	[[ $(find "$HOME" ! -type d ! -name '*.jsonl' ! -path '*/undo/*') == "$workspace/ready" ]]
}

# bats test_tags=core,arm64
@test "a child that is taken over reaches no file, socket, program, process or terminal outside" {
	take_over running run "${machine[@]}" --allow site.test -- sh -c 'touch ready; sleep 1000'
	diff - <(sed '/^qemu\S*$/d' <<<"$out") <<-'END'
		cat read chmod unix abstract tcp signal trace terminal execute
		hutch-vm
		hutch-review
		hutch-gateway tcp
		hutch-stack
	END
	[[ $ENGINE == kvm ]] || has "$out" qemu
}
