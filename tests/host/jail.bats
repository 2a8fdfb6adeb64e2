#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # a shell expands what is quoted; the helpers set the variables
load helpers
load ../e2e/takeover

@test "a brief child that is taken over reaches no file, socket, program, process or terminal outside" {
	local all
	echo '[network]' >.hutch.ini
	make_repository
	git worktree add -q "$HOME/linked"
	tar -cf "$scratch/root.tar" file
	take_over brief policy check -w "$HOME/linked" write "$HOME/linked/file"
	all=$out
	take_over brief init --yes
	all+=$'\n'$out
	take_over brief image import "$scratch/root.tar" small
	all+=$'\n'$out
	take_over brief run "${machine[@]}" --worktree branch --worktree-copy file --boot-timeout 1ms -- true
	diff - <(sort -u <<<"$all"$'\n'"$out" | grep -vE '^hutch-(qemu|vm|stack|review)') <<-'END'
		cat read chmod unix abstract tcp signal trace terminal execute
		hutch-checkout
		hutch-pointer
		hutch-probe
		hutch-project
		hutch-splitter
		hutch-tool
		hutch-unpacker
	END
}

@test "nor do the children that copy, or the one that filters ssh" {
	echo 'file x text' >tree
	THEN="$hutch cp \$($hutch ls --json | jq -r '.[0].name'):tree $HOME/out; $hutch cp tree \$($hutch ls --json | jq -r '.[0].name'):in" \
		take_over later run "${machine[@]}" -- 'touch ready; sleep 1000'
	diff - <(echo "$out") <<-'END'
		cat read chmod unix abstract tcp signal trace terminal execute
		hutch-writer
		hutch-reader
	END
	export SSH_AUTH_SOCK=$scratch/agent
	touch "$SSH_AUTH_SOCK"
	ssh-keygen -q -N '' -t ed25519 -f "$scratch/key"
	mkdir "$HOME/.ssh"
	echo "ssh.test $(<"$scratch/key.pub")" >"$HOME/.ssh/known_hosts"
	rm ready
	take_over running run "${machine[@]}" --ssh-host ssh.test --ssh-key "$scratch/key" -- 'touch ready; sleep 1000'
	grep -qx hutch-ssh <<<"$out"
}

@test "nor do those that show and undo a task's changes" {
	local all
	make_repository
	script <<<'write file changed'
	PAGER='cat' take_over brief diff
	all=$out
	take_over brief undo
	diff - <(sort -u <<<"$all"$'\n'"$out") <<-'END'
		cat read chmod unix abstract tcp signal trace terminal execute
		hutch-diff
		hutch-undo
	END
}

@test "a stack that is taken over gets from the gateway only what the rules allow" {
	serve_http
	FORGED="other.test:80 bad.site.test:80 a.site.test:81 $address:8080 A.site.test:80 a.site.test:80" \
		take_over forge run "${machine[@]}" --allow '*.site.test' --deny bad.site.test \
		--resolve={other,bad.site,a.site}.test:{80,81}="$address:8080" -- sh -c 'touch ready; sleep 1000'
	[[ $out == a.site.test:80 && $(server_log | grep -c url:) == 1 ]]
}

@test "the death of any child ends the run with 125, and names it" {
	local name
	for name in stack gateway; do
		start_task --allow site.test -- 'touch ready; sleep 1000'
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
