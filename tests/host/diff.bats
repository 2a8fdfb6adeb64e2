#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # inner shells expand what is quoted; the helpers set the variables
load helpers

ADVICE="; see 'hutch diff', or 'hutch undo'"

ends_with_line() {
	[[ ${err##*$'\n'} == "hutch: $1" ]]
}

# Each file's and symlink's type, execute bit, target and content, outside .git.
describe() {
	(cd "$1" && find . -name .git -prune -o -type l -printf '%p %l\n' -o -type f \
		\( -perm -100 -printf '%p runs\n' , -exec sha256sum {} + \) | sort)
}

short() {
	git rev-parse --short=12 "$1"
}

@test "git apply takes the diff in both directions, whatever the files and attributes" {
	seq 20 | tee text moved >/dev/null
	printf 'a\0b' >binary
	printf 'no end' >unended
	mkdir was-folder
	touch empty script was-file same was-folder/inner
	echo content | tee 'two words' $'line\nfeed' $'\xff"\\' >/dev/null
	ln -s text link
	echo '* -diff' >.gitattributes
	mkdir odd && mv 'two words' $'line\nfeed' $'\xff"\\' odd
	cp -a . "$scratch/before"
	script <<<'append text more; append binary more; append unended more; rm empty; touch new-empty
		chmod 755 script; rm link; write link file; symlink nowhere new-link; mv odd even; mv moved there
		append there more; rm was-file; mkdir was-file; write was-file/x x; write ü"x y
		rm was-folder/inner; rmdir was-folder; symlink text was-folder; rm same; touch same; mkdir bare'
	ends_with_line "5 changed, 6 added, 4 deleted, 3 renamed$ADVICE"
	succeeds diff
	has "$out" $'\n+more\n' && has "$out" '# added the folder bare' && lacks "$out" same
	cp "$scratch/out" "$scratch/patch"
	cp -a "$scratch/before" "$scratch/forward"
	(cd "$scratch/forward" && git apply "$scratch/patch")
	diff <(describe .) <(describe "$scratch/forward")
	succeeds diff --stat
	grep -E '^changed +text +\+1$' <<<"$out"
	succeeds diff --json -- text binary
	jq -e '[.files[] | [.path, .binary, .lines_added]] == [["binary", true, 0], ["text", false, 1]]' <<<"$out"
	git apply -R "$scratch/patch"
	diff <(describe .) <(describe "$scratch/before")
	refuses 'do not go together' diff --stat --json
}

@test "a diff in a subfolder applies there, folds packages, and names later edits" {
	mkdir -p app/node_modules
	echo old | tee app/a app/b >/dev/null
	make_repository
	cd app
	script <<<'write a task; write b task; write node_modules/x.js code; mkdir __pycache__; write __pycache__/y z'
	ends_with_line "2 changed, 2 changed in package folders$ADVICE"
	echo mine >b
	succeeds diff -- .
	[[ $out == *'# 2 changed in package folders'*+task*+mine && $err == 'hutch: b has changed since the task' ]]
	git apply -R "$scratch/out"
	[[ $(cat a b) == $'old\nold' ]]
	succeeds diff -- node_modules
	has "$out" +code
}

@test "a huge file is left out and named, and many files are all there" {
	mkdir many
	(cd many && seq 2100 | split -l 1 -a 3)
	truncate -s 65M huge
	script --report "$scratch/report" <<<"rm huge; $(printf 'rm %s\n' many/*)"
	jq -e '.changes | .deleted == 2101 and (.paths | length) == 1000 and .more_paths' "$scratch/report"
	succeeds diff || true
	[[ $status == 1 && $err == 'hutch: left out huge: it is larger than 64 MiB' ]]
	git apply -R "$scratch/out"
	[[ $(cat many/*) == "$(seq 2100)" ]]
}

@test "a terminal gets the guest's text escaped, in colour, through a pager from outside the workspace" {
	printf 'a\033]0;title\007b\0\n' | tr -d '\0' >source
	printf '#!/bin/sh\ntouch %s/ran\n' "$scratch" >planted
	script <<<'copy source file; mkdir bin; copy planted bin/tee; chmod 755 bin/tee'
	succeeds diff
	has "$out" $'+a\e]0;title\ab'
	on_terminal() {
		env TERM=xterm "$@" script -qec "$hutch diff -- file" /dev/null </dev/null >"$scratch/screen"
	}
	on_terminal PAGER="tee $scratch/paged" PATH="$workspace/bin:$PATH"
	grep -F $'\e[32m''+a\x1b]0;title\x07b' "$scratch/paged"
	[[ ! -e $scratch/ran ]]
	on_terminal PAGER= NO_COLOR=1
	[[ $(<"$scratch/screen") == *'+a\x1b]0;title\x07b'* && $(<"$scratch/screen") != *$'\e'* ]]
}

@test "the exit report ends with the changes, after a timeout or a crash too, and only if there are some" {
	echo old >file
	script <<<'read file'
	lacks "$err" 'hutch diff'
	script <<<'write file old; write brief x; rm brief'
	lacks "$err" 'hutch diff'
	script -q <<<'write file quiet'
	[[ -z $err ]]
	script <<<'mkdir folder'
	ends_with_line "only folders changed$ADVICE"
	task --timeout 2s -- 'write file late; sleep 60'
	((status == 124))
	ends_with_line "1 changed$ADVICE"
	task -- 'rm file; crash now'
	((status == 125))
	ends_with_line "1 deleted$ADVICE"
	script --no-undo --report report.json <<<'write file new'
	jq -e '.changes == null and .point == null and .branch == null' report.json
}

@test "the exit report lists lost refs with their old IDs, and packing loses none" {
	make_repository
	git commit -q --allow-empty -m second
	git branch packed && git branch kept && git pack-refs --all
	git branch rewound && git branch ahead HEAD~ && git branch aside
	echo work >file && git stash -q
	local first second stash other
	first=$(git rev-parse HEAD~) second=$(short HEAD) stash=$(short stash)
	other=$(git commit-tree -p HEAD~ -m other 'HEAD^{tree}')
	grep -v heads/packed .git/packed-refs >new-packed
	script --report "$scratch/report" <<<"copy new-packed .git/packed-refs; write .git/refs/heads/rewound $first
		write .git/refs/heads/ahead $(git rev-parse HEAD); write .git/refs/heads/aside $other
		write .git/refs/heads/kept $(git rev-parse HEAD); rm .git/refs/stash; rm .git/logs/refs/stash"
	has "$err" "the task deleted refs/heads/packed, which was at $second"
	has "$err" "the task moved refs/heads/rewound back from $second to ${first:0:12}"
	has "$err" "the task moved refs/heads/aside from $second to ${other:0:12}, which does not contain it"
	has "$err" "the task deleted stash@{0}, which was at $stash (WIP on main"
	[[ $err != *ahead* && $err != *kept* ]]
	ends_with_line "only the repository changed$ADVICE"
	jq -e --arg commit "$(git rev-parse HEAD)" '.branch == "main" and .commit == $commit and .duration_ms > 0 and
		.point == .run and [.changes.refs[].change] == ["forward", "sideways", "deleted", "backward", "deleted"]' "$scratch/report"
	succeeds diff
	has "$out" "# moved refs/heads/ahead forward from ${first:0:12} to $second"$'\n'"#   $second second"
	lacks "$out" 'diff --git'
}

@test "a deleted nested repository is named, and a long list of refs is cut" {
	make_repository
	git init -q nested
	seq -f 'create refs/tags/%g HEAD' 130 | git update-ref --stdin
	script <<<"rm nested/.git/HEAD"
	has "$err" 'the task deleted the repository nested/.git'
	script <<<"$(printf 'rm %s\n' .git/refs/tags/*)"
	[[ $(grep -c 'deleted refs/tags' <<<"$err") == 20 && $err == *'and 110 more refs'* ]]
}

@test "under --worktree the lost refs are listed though the worktree goes" {
	make_repository
	git branch other
	script --worktree try --report "$scratch/report" <<<"rm $workspace/.git/refs/heads/other"
	has "$err" "the task deleted refs/heads/other, which was at $(short HEAD)"
	lacks "$err" 'no changes'
	ends_with_line "only the repository changed$ADVICE"
	jq -e --arg path "$workspace.worktrees/try" '.worktree == $path and .branch == "try"' "$scratch/report"
	succeeds diff
	[[ $out == '# deleted refs/heads/other'* && $err == *'is gone'* ]]
}
