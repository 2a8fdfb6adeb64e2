#!/usr/bin/env bats
# shellcheck disable=SC2154 # the helpers set the variables
# Further writable folders.
load helpers
load ../e2e/administer

make_library() {
	lib=$HOME/lib
	mkdir -p "$lib"
	echo old >"$lib/code"
}

@test "a folder of --write is written under the workspace's guard, and only if it is named" {
	make_library
	mkdir -p "$lib"/{docs,gen,own,.github/workflows} own src "$lib/src"
	echo @docs/style.md >"$lib/CLAUDE.md"
	echo secret | tee "$lib"/{.env,private} >/dev/null
	script <<<"refused write $lib/code new"
	script --write ../lib --hide .env --protect ".github/workflows,$lib/gen,$workspace/src" \
		--deny-read "$lib/private" <<-END
			write $lib/code new; write $lib/src/a a; mkdir gen; write gen/a a
			refused write $lib/CLAUDE.md x; refused write $lib/docs/style.md x; refused write $lib/.envrc x
			refused write $lib/.github/workflows/ci.yml x; refused write $lib/gen/a x
			refused read $lib/.env; refused read $lib/private
			symlink $lib/code inward; symlink /etc/passwd $lib/outward; write $lib/Makefile all:
		END
	[[ $(<"$lib/code") == new && -e $lib/src/a && -e gen/a && ! -e $lib/docs/style.md ]]
	has "$err" "refused to change $lib/docs/style.md: configuration points to it ($lib/CLAUDE.md:1)"
	has "$err" "review $lib/outward: a new symlink"
	has "$err" "review $lib/Makefile"
	lacks "$err" inward
	script --write ../lib <<<"write $lib/.github/workflows/ci.yml x; write $lib/gen/a x; read $lib/private"
	succeeds policy check --write ../lib write "$lib/code"
	capture "$hutch" policy check --write ../lib --protect /code write "$lib/code"
	[[ $status == 1 && $out == *'protect = /code'* ]]
}

@test "diff and undo cover the folders of several runs, and a patch never takes them for the workspace" {
	make_library
	mkdir "$HOME/other"
	echo old >code
	make_repository
	script --write "$lib" <<<"write $lib/code new; write code mine"
	has "$err" '2 changed'
	local first
	first=$("$hutch" diff --json | jq -r '.points[0]')
	script --write "$HOME/other" --write "$lib" <<<"write $HOME/other/code added; append $lib/code more"
	[[ $("$hutch" diff "$first" --since --json | jq -r '.files[].path' | sort | xargs) == '../lib/code ../other/code code' ]]
	succeeds diff "$first" --since -- ../lib
	has "$out" $'+++ b/../lib/code\n@@ -1 +1,2 @@\n-old\n+new\n+more'
	lacks "$out" mine
	mv "$HOME/other" "$HOME/moved"
	refuses "$HOME/other, where" undo
	mv "$HOME/moved" "$HOME/other"
	succeeds undo "$first" --since
	[[ $(<"$lib/code") == old && $(<code) == old && ! -e $HOME/other/code ]]
}

@test "a repository in a folder of --write is guarded and reviewed" {
	make_library
	(cd "$lib" && echo rules >CLAUDE.md && make_repository && git config core.hooksPath tools)
	# An index with a change to the protected file, for the task to put in place.
	cp "$lib/.git/index" "$lib/staged"
	GIT_INDEX_FILE=$lib/staged git -C "$lib" rm -q --cached CLAUDE.md
	script --write "$lib" <<-END
		refused write $lib/.git/hooks/pre-commit x; refused mkdir $lib/tools
		copy $lib/staged $lib/.git/index
	END
	has "$err" "to drop it: git -C $lib restore --staged -- $lib/CLAUDE.md"
	git -C "$lib" restore --staged -- "$lib/CLAUDE.md"
	git -C "$lib" diff --cached --quiet
}

@test "hutch trusts nothing in a folder of --write, whichever file or flag names that" {
	make_library
	mkdir "$lib/bin" "$HOME/elsewhere"
	printf '[workspace]\nwrite = ~/lib\n' | tee "$lib/own.ini" >"$HOME/write.ini"
	printf '[vm]\ncpus = 1\n' >"$lib/p.ini"
	printf '#!/bin/sh\ntouch %s/ran\n' "$lib" >"$lib/bin/git"
	chmod +x "$lib/bin/git"
	echo a-real-value >"$lib/token"
	printf '[secret TOKEN]\nhosts = site.test\nfile = lib/token\n' >"$HOME/secret.ini"
	fails_with 'could rewrite the policy file' --policy "$lib/own.ini" -- true
	fails_with 'could rewrite the policy file' --policy "$lib/p.ini" --policy "$HOME/write.ini" -- true
	fails_with 'could rewrite the policy file' --policy "$HOME/write.ini" --policy "$lib/p.ini" -- true
	fails_with "out of the task's reach" --policy "$HOME/secret.ini" --write "$lib" -- true
	fails_with 'name a file outside' --audit "$lib/log" --write "$lib" -- true
	ln -s "$HOME/elsewhere" "$lib/link"
	ln -s "$HOME/elsewhere" link
	fails_with 'name its real path' --write "$lib/link" --write "$lib" -- true
	fails_with 'name its real path' --write link -- true
	fails_with 'name its real path' -w "$lib/link" --write "$lib" -- true
	PATH=$lib/bin:$PATH script --write "$lib" <<<true
	[[ ! -e $lib/ran ]]
	PATH=$lib/bin:$PATH script --policy "$lib/p.ini" --policy "$HOME/secret.ini" --audit "$lib/log" <<<true
	[[ -e $lib/ran ]]
}

@test "--write refuses what no workspace may be, and what would give a file two ways in" {
	make_library
	mkdir -p "$HOME"/{.config/hutch,.claude/skills} "$lib/inner" sub/deep
	make_repository
	fails_with 'is the home folder' --write "$HOME" -- true
	fails_with 'the whole host' --write / -- true
	fails_with 'where hutch keeps its policy' --write "$HOME/.config" -- true
	fails_with 'agent configuration' --write "$HOME/.claude/skills" -- true
	fails_with "guest's own system" --write /usr -- true
	fails_with 'No such file' --write "$HOME/missing" -- true
	fails_with 'repeat the key' --write "$lib,sub" -- true
	fails_with 'is not a folder' --write "$lib/code" -- true
	fails_with 'holds the workspace' -w sub/deep --write sub -- true
	git worktree add -q ../linked
	fails_with "overlaps the workspace's repository" -w ../linked --write . -- true
	fails_with 'overlaps the deny-read' --write "$lib/inner" --deny-read "$lib" -- true
	fails_with 'use --protect there' --write "$lib" --read "$lib/inner" -- true
	script --write "$lib/inner" --write "$lib" --write "$lib/" --write sub <<<"write $lib/inner/a a; write sub/b b"
	has "$err" '2 added'
	script -w "$lib" -w . <<<"refused write $lib/code new"
	has "$err" "-w . replaces -w $lib; to share both, name one with --write"
}

@test "--read-only, --max-write, --copy and --worktree keep their promises beside --write" {
	make_library
	mkdir app shared
	touch app/a shared/b
	make_repository
	script --write "$lib" --read-only <<<"read $lib/code; refused write $lib/code new"
	script --write "$lib" --max-write 64K <<<"fill here 40000; refused fill $lib/there 40000"
	script --write "$lib" --copy --hide /there <<<"read $lib/code; refused write $lib/code new; refused read $lib/there"
	has "$err" "$lib is read-only: a task on a copy"
	[[ $(<"$lib/code") == old ]]
	script -w app --worktree fix --write "$workspace/shared" --write "$lib" <<-END
		refused write $workspace/shared/b new; write $lib/code new
	END
	[[ ! -s shared/b && $(<"$lib/code") == new ]]
}

@test "a long-lived VM keeps its folders, and cp is guarded there" {
	make_library
	create dev --write ../lib
	cd /
	succeeds exec dev -- "write $lib/code new"
	echo 'folder top; file rules.md text; file note text; end' >"$workspace/tree"
	echo @rules.md >"$lib/CLAUDE.md"
	capture "$hutch" cp "dev:$workspace/tree/." "$lib" 3>&-
	[[ $status == 1 && $(<"$lib/note") == text && ! -e $lib/rules.md ]]
	ln -s "$HOME" "$lib/link"
	refuses 'name its real path' exec dev --report "$lib/link/report.json" -- true
	succeeds stop dev
	succeeds undo dev
	[[ $(<"$lib/code") == old ]]
}

@test "a repository cannot ask for a folder, and the administrator can forbid all" {
	make_library
	printf '[workspace]\nwrite = %s\n' "$lib" >.hutch.ini
	script <<<"refused write $lib/code new"
	has "$err" "ignored 'write'"
	administer <<<$'[limits]\nforbid = write'
	refuses 'forbids write' policy show --write "$lib"
	succeeds policy check --read "$lib" read "$lib/code"
	printf '[limits]\nforbid = read\n' >"$scratch/etc/hutch/policy.ini"
	refuses 'forbids read' policy show --write "$lib"
	refuses 'forbids read' policy show --dotfile lib/code
}
