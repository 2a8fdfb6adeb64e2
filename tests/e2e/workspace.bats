#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; helpers.bash sets the variables
load helpers

# bats test_tags=core,arm64
@test "a C project is edited, built and committed in the guest" {
	printf '#include <stdio.h>\nint main(void) { puts("old"); }\n' >hello.c
	echo hello >.gitignore
	make_repository
	script <<-'END'
		sed -i s/old/new/ hello.c
		make -s hello
		./hello
		git commit -qam second
	END
	[[ $out == new ]]
	git fsck --strict
	[[ -z $(git status --porcelain) ]]
	[[ $(git log -1 --format='%s by %an') == 'second by A "Test" User' ]]
	[[ -x hello ]]
}

# bats test_tags=core,arm64
@test "links, modes, renames and times reach the host" {
	script <<-'END'
		mkdir -p a/b
		echo one >a/b/file
		ln a/b/file hard
		echo two >>hard
		ln -s a/b/file soft
		[[ $(<soft) == $'one\ntwo' ]]
		printf '#!/bin/sh\necho ran' >tool
		chmod 4755 tool
		./tool
		mv a moved
		touch -d @1000000000 moved/b/file
		echo odd >$'new\nline \xff'
		mkdir gone
		rmdir gone
	END
	[[ $out == ran ]]
	[[ hard -ef moved/b/file && $(<hard) == $'one\ntwo' && $(stat -c %Y hard) == 1000000000 ]]
	[[ $(readlink soft) == a/b/file && ! -e a && ! -e gone ]]
	[[ $(stat -c %a tool) == 755 ]]
	[[ $(<$'new\nline \xff') == odd ]]
}

@test "a large file, a large folder, a mapping that stays, and more open files than the host allows all reach it whole" {
	head -c 20M /dev/urandom >large
	mkdir many
	(cd many && seq -f 'a-rather-long-name-%g' 3000 | xargs touch)
	ulimit -n 1024
	script <<-'END'
		cp large copy
		ls -l many | grep -c long-name
		rm -r many
		python3 -c 'files = [open(f"file{i}", "w") for i in range(2000)]
		for i, file in enumerate(files):
		    print(i, file=file, flush=True)'
		truncate -s 1M mapped
		python3 -c 'import mmap, os, time
		mapping = mmap.mmap(os.open("mapped", os.O_RDWR), 0)
		mapping[:] = b"x" * (1 << 20)
		open("/tmp/written", "w")
		time.sleep(1000)' &
		until [[ -e /tmp/written ]]; do sleep 0.2; done
	END
	[[ $out == 3000 && ! -e many ]]
	cmp large copy
	[[ $(cat file* | sort -n | uniq | wc -l) == 2000 ]]
	[[ $(tr -cd x <mapped | wc -c) == 1048576 ]]
}

@test "the guest's next open sees what the host has just saved" {
	echo short >file
	mkfifo "$scratch/input"
	exec 4<>"$scratch/input"
	hutch_run -q -- bash -c 'while read -r name; do echo "$(<"$name")"; done' <"$scratch/input" >"$scratch/seen" 4>&- &
	seen() {
		echo "$1" >&4
		await grep -qx "$2" "$scratch/seen"
	}
	seen file short
	echo 'much longer now' >file
	seen file 'much longer now'
	echo replaced >other
	mv other file
	seen file replaced
	echo added >other
	seen other added
	exec 4>&-
	wait $!
}

@test "the guest sets owners, and on the host the files stay the user's" {
	script <<-'END'
		sudo touch by-root
		touch given
		sudo chown 4242:4343 given
		sudo sh -c 'echo 3 >/proc/sys/vm/drop_caches'
		stat -c %u:%g by-root given
		refused sh -c 'echo x >by-root'
		refused sudo mknod device c 1 3
	END
	[[ $out == $'0:0\n4242:4343' ]]
	[[ -O by-root && -O given && ! -e device ]]
}

# bats test_tags=core,arm64
@test "agent configuration is not written, by root either" {
	mkdir -p .claude docs/deep
	echo original | tee CLAUDE.md .claude/settings.json docs/deep/AGENTS.md notes.md >/dev/null
	script <<-'END'
		echo changed >notes.md
		[[ $(<CLAUDE.md) == original ]]
		for action in 'echo x >>CLAUDE.md' 'rm CLAUDE.md' 'mv notes.md CLAUDE.md' 'chmod 600 CLAUDE.md' \
			'ln CLAUDE.md alias' 'echo x >.claude/new' 'mv docs elsewhere' 'echo x >docs/gemini.MD' \
			'ln -s notes.md .mcp.json' 'mkdir -p x/hooks && mv x .github'; do
			printf '{ %s; } 2>/dev/null && echo "not refused: %s"\n' "$action" "$action"
		done | sudo sh || true
	END
	[[ -z $out ]]
	[[ $(<notes.md) == changed ]]
	[[ $(cat CLAUDE.md .claude/* docs/deep/*) == $'original\noriginal\noriginal' ]]
	[[ $(stat -c '%a %h' CLAUDE.md) == "$(stat -c '%a 1' notes.md)" ]]
	[[ ! -e docs/gemini.MD && ! -L .mcp.json && ! -e .github/hooks ]]
	has "$err" 'refused to change CLAUDE.md'
}

@test "no system call changes a protected file, and a name that the guest chose is reported as text" {
	echo original | tee CLAUDE.md >other
	cat >attempts.py <<-'END'
		import ctypes, mmap, os, sys
		name = sys.argv[1]
		libc = ctypes.CDLL(None)
		def exchange():
		    open("spare", "w").close()
		    assert libc.renameat2(-100, b"spare", -100, name.encode(), 2) == 0
		def attempt(title, action):
		    try:
		        action()
		        print(title, end=" ")
		    except (OSError, AssertionError):
		        pass
		writable = lambda: os.open(name, os.O_RDWR)
		attempt("mmap", lambda: mmap.mmap(writable(), 0).write(b"x"))
		attempt("reopen", lambda: os.open(f"/proc/self/fd/{os.open(name, os.O_RDONLY)}", os.O_WRONLY))
		attempt("fallocate", lambda: os.posix_fallocate(writable(), 0, 99))
		attempt("copy", lambda: os.copy_file_range(os.open(sys.argv[0], os.O_RDONLY), writable(), 9))
		attempt("xattr", lambda: os.setxattr(name, "user.x", b"x"))
		attempt("fchmod", lambda: os.fchmod(os.open(name, os.O_RDONLY), 0o777))
		attempt("truncate", lambda: os.open(name, os.O_RDONLY | os.O_TRUNC))
		attempt("exchange", exchange)
	END
	script <<-'END'
		sudo python3 attempts.py CLAUDE.md; echo /; sudo python3 attempts.py other
		mkdir $'\e]0;title\a\nhutch: forged'
		refused touch $'\e]0;title\a\nhutch: forged/CLAUDE.md' 2>/dev/null
	END
	[[ $out == $'/\nmmap reopen fallocate copy xattr fchmod truncate exchange ' ]]
	[[ $(<CLAUDE.md) == original && ! -x CLAUDE.md ]]
	has "$err" 'refused to change \x1b]0;title\x07\x0ahutch: forged/CLAUDE.md'
	lacks "$err" $'\e'
}

# bats test_tags=core
@test "nothing outside the workspace is read or written" {
	mkdir "$HOME/.ssh"
	echo key >"$HOME/.ssh/id"
	echo shared >"$HOME/store"
	ln -s "$HOME/.ssh/id" absolute
	ln -s ../.ssh relative
	ln "$HOME/store" linked
	script -e "HOST_HOME=$HOME" <<-'END'
		refused cat "$HOST_HOME/.ssh/id" absolute relative/id ../.ssh/id /run/hutch/workspace/../.ssh/id
		refused sudo touch /run/hutch/beside
		sudo touch ../beside
		echo more >>linked
	END
	[[ -z $out && ! -e $HOME/beside ]]
	[[ $(<"$HOME/store") == shared && $(<linked) == $'shared\nmore' ]]
}
