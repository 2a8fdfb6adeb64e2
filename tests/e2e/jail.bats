#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; helpers.bash sets the variables
load helpers

waiting_task() {
	start_task --allow site.test -- sh -c 'touch ready; sleep 1000'
	mapfile -t children < <(pgrep -P "$pid")
	if [[ $ENGINE == emulated ]]; then
		((${#children[@]} == 5))
	else
		((${#children[@]} == 4))
	fi
}

# take_over MODE ARG...
take_over() {
	capture timeout "$patience" python3 "$top/tests/e2e/takeover.py" "$1" "$scratch" "$hutch" "${@:2}" 3>&-
	((status == 0))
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
	[[ $(find "$HOME" ! -type d ! -name '*.jsonl') == "$workspace/ready" ]]
}

@test "the death of any child ends the run with 125, and names it" {
	local name
	for name in stack gateway; do
		waiting_task
		kill -9 "$(child_named "hutch-$name")"
		finish_task
		((status == 125))
		has "$err" "the $name process was killed by signal 9"
	done
}

@test "without user namespaces hutch refuses to start, and names the fix" {
	capture unshare --map-root-user sh -c 'echo 0 >/proc/sys/user/max_user_namespaces; exec "$@"' - \
		"$hutch" run --engine "$ENGINE" -- touch ran
	((status == 125))
	has "$err" user.max_user_namespaces
	[[ ! -e ran ]]
}

@test "a program in the workspace is not run on the host, though PATH names it" {
	local name
	mkdir -p .venv/bin
	for name in git mke2fs apt-get "qemu-system-$(uname -m)"; do
		printf '#!/bin/sh\ntouch %s/ran-on-host\n' "$scratch" >".venv/bin/$name"
	done
	chmod +x .venv/bin/*
	ln -s "$workspace/.venv/bin" "$scratch/indirect"
	PATH=$workspace/.venv/bin:$scratch/indirect:.venv/bin:$PATH task --allow @apt -- true </dev/null
	((status == 0))
	[[ ! -e $scratch/ran-on-host ]]
	cp -r .venv/bin "$scratch/trusted"
	rm "$scratch"/trusted/{mke2fs,qemu*}
	PATH=$scratch/trusted:$PATH task -- true </dev/null
	[[ -e $scratch/ran-on-host ]]
}

# bats test_tags=core,arm64
@test "a child that is taken over reaches no file, socket, program, process or terminal outside" {
	take_over running run "${machine[@]}" --allow site.test -- sh -c 'touch ready; sleep 1000'
	diff - <(sed '/^qemu\S*$/d' <<<"$out") <<-'END'
		cat read chmod unix abstract tcp signal trace terminal execute
		hutch-review
		hutch-gateway tcp
		hutch-stack
		hutch-vm
	END
	[[ $ENGINE == kvm ]] || has "$out" qemu
}

@test "nor does one of the brief children" {
	local all
	echo '[network]' >.hutch.ini
	make_repository
	git worktree add -q "$HOME/linked"
	tar -cf "$scratch/root.tar" file
	take_over brief policy check -w "$HOME/linked" write "$HOME/linked/file"
	all=$out
	take_over brief image import "$scratch/root.tar" small
	all+=$'\n'$out
	take_over brief run "${machine[@]}" --worktree branch --worktree-copy file --boot-timeout 1ms -- true
	diff - <(sort -u <<<"$all"$'\n'"$out" | grep -vE '^hutch-(qemu|vm|stack|review)') <<-'END'
		cat read chmod unix abstract tcp signal trace terminal execute
		hutch-pointer
		hutch-probe
		hutch-splitter
		hutch-tool
		hutch-unpacker
	END
}

@test "a stack that is taken over gets from the gateway only what the rules allow" {
	serve_http
	FORGED="other.test:80 bad.site.test:80 a.site.test:81 $address:8080 A.site.test:80 a.site.test:80" \
		take_over forge run "${machine[@]}" --allow '*.site.test' --deny bad.site.test \
		--resolve={other,bad.site,a.site}.test:{80,81}="$address:8080" -- sh -c 'touch ready; sleep 1000'
	[[ $out == a.site.test:80 && $(server_log | grep -c url:) == 1 ]]
}
