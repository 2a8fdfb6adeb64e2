#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; helpers.bash sets the variables
load helpers

# Each path's type, mode, target and content.
describe() {
	(cd "$1" && find . -printf '%p %y %m %l\n' | sort && find . -type f -exec sha256sum {} + | sort)
}

make_project() {
	mkdir -p src/deep
	echo code >src/deep/main.c
	echo .env >.gitignore
	head -c 200k /dev/urandom >data
	make_repository
	git branch other
	echo stashed >>file
	git stash -q
	echo uncommitted >>src/deep/main.c
	echo secret >.env
	echo untracked >notes
	ln -s src/deep link
}

# bats test_tags=core
@test "rm -rf of everything, .git too, is undone byte for byte" {
	local before
	make_project
	before=$(describe .)
	task -- sh -c 'git checkout -- . && git clean -qfdx && rm -rf .git .gitignore *' </dev/null
	[[ $status == 0 && -z $(ls -A) ]]
	succeeds undo
	diff <(echo "$before") <(describe .)
	git fsck --full --strict
	[[ $(git stash list | wc -l) == 1 ]]
}

@test "git's work is undone after a git status, and a later commit keeps what it builds on" {
	local before own
	make_project
	git status --short
	before=$(describe .)
	script <<<'git add -A; git commit -qm task; git branch -D other; git stash clear; git gc -q; git mv src lib; echo more >>notes'
	touch file
	git status --short
	succeeds undo
	diff <(echo "$before") <(describe .)
	script <<<'echo task >by-task; git add by-task; git commit -qm task; rm notes'
	git commit -qam mine
	own=$(git rev-parse HEAD)
	capture "$hutch" undo
	[[ $status == 1 && $err == *'left .git/refs/heads/main: it has changed since'* ]]
	[[ $(git rev-parse HEAD) == "$own" && $(git show HEAD:by-task) == task && $(<notes) == untracked ]]
	git fsck --full
}

@test "an outer repository is undone too, also once its worktree is gone" {
	local before refs
	make_project
	before=$(describe .)
	task -w src -- bash -c 'git commit -qam task; git branch -D other; rm -rf deep "$(git rev-parse --git-common-dir)"/{objects,refs,HEAD}' </dev/null
	succeeds undo -w src
	diff <(echo "$before") <(describe .)
	git commit -qam second
	refs=$(git for-each-ref && git stash list)
	task --worktree try -- sh -c 'git branch -D other; git stash clear; git update-ref refs/heads/main main~' </dev/null
	[[ ! -e $workspace.worktrees/try && $(git for-each-ref) != *other* ]]
	succeeds undo
	[[ $(git for-each-ref && git stash list) == "$refs" ]]
	git fsck --full
}

@test "files that the task holds open, maps or links are undone, and work as ever meanwhile" {
	local before name
	for name in unlinked moved mapped punched linked; do
		head -c 100k /dev/urandom >"$name"
	done
	ln linked second
	before=$(describe . && stat -c '%n %h %y' ./*)
	script <<-'END'
		exec 3<>unlinked 4>>moved
		rm unlinked; echo still >&3
		mv moved elsewhere; echo still >&4; rm elsewhere; echo still >&4
		python3 -c 'import mmap; f = open("mapped", "r+b"); m = mmap.mmap(f.fileno(), 0); m[:4] = b"task"; m.flush()'
		fallocate -p -l 8k punched
		ln linked third; echo more >>third; touch -d 2001-01-01 second
	END
	succeeds undo
	diff <(echo "$before") <(describe . && stat -c '%n %h %y' ./*)
}
