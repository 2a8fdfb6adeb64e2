#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # inner shells expand what is quoted; the helpers set the variables
load helpers

store() {
	echo "$HOME/.local/state/hutch/undo"
}

# undo STATUS [ARG...]
undo() {
	capture timeout "$patience" "$hutch" undo "${@:2}" </dev/null 3>&-
	((status == $1))
}

# The latest point of this folder seems that many days older.
age_point() {
	python3 -c 'import struct, sys, time
with open(sys.argv[1] + "/journal", "r+b") as journal:
    journal.seek(40)
    journal.write(struct.pack("<q", int(time.time()) - 86400 * int(sys.argv[2])))' "$(store)/$1" "$2"
}

last_point() {
	"$hutch" log --list | awk '/\(point, / { name = $1 } END { print name }'
}

@test "undo leaves what has changed since and lists it, unless it is forced" {
	echo old | tee edited deleted disguised untouched >/dev/null
	script <<<'write edited task; rm deleted; write disguised one; write untouched task; write added task; mkdir new; touch new/file'
	echo mine | tee edited deleted added new/mine >/dev/null
	cp -p disguised "$scratch/times"
	sleep 0.02
	echo two >disguised
	touch -r "$scratch/times" disguised
	undo 1
	[[ $(sed -n 's/^hutch: left \([^:]*\):.*/\1/p' <<<"$err" | xargs) == 'added deleted disguised edited new' ]]
	[[ $(cat edited deleted added new/* disguised untouched | xargs) == 'mine mine mine mine two old' ]]
	undo 1
	[[ $(<disguised) == two ]]
	undo 0 --force
	[[ $(cat edited deleted disguised | xargs) == 'old old old' && ! -e added && $(ls new) == mine ]]
	undo 0 "$(last_point)"
	[[ $(cat edited deleted added | xargs) == 'mine mine mine' ]]
}

@test "undo takes paths, from a folder that is gone too, and names a mistake" {
	mkdir -p src/deep other
	echo old | tee src/deep/a src/b other/c >/dev/null
	cd src/deep
	task -w "$workspace" -- 'rm src/deep/a; rmdir src/deep; rm src/b; rmdir src; write other/c new' </dev/null
	undo 0 -- a
	cd "$workspace"
	[[ $(<src/deep/a) == old && ! -e src/b && $(<other/c) == new ]]
	undo 0 -- other/ nothing
	[[ $(<other/c) == old && ! -e src/b ]]
	refuses 'is not in the workspace' undo -- /etc/passwd
	refuses 'paths go after --' undo src
	refuses 'no run, VM or point named' undo missing
	refuses 'does not take --allow' undo --allow example.test
	undo 0
	undo 0
	has "$err" 'is left to undo'
	[[ $(<src/b) == old ]]
	mkdir "$HOME/elsewhere"
	cd "$HOME/elsewhere"
	refuses 'no task has run in this folder' undo
}

@test "undo follows no symlink of the task's or the user's, and writes nothing that is protected now" {
	mkdir -p one two "$HOME/outside"
	echo old | tee one/file two/file notes.md .envrc >/dev/null
	echo outside >"$HOME/outside/file"
	script --unprotect .envrc <<-END
		rm one/file; rmdir one; symlink $HOME/outside one
		rm two/file; write notes.md task; write .envrc task
	END
	rmdir two
	ln -s "$HOME/outside" two
	echo @notes.md >CLAUDE.md
	undo 1 --force
	[[ $(<"$HOME/outside/file") == outside && ! -L one && $(cat one/file notes.md .envrc | xargs) == 'old task task' ]]
	has "$err" 'left two/file: its folder is gone'
	has "$err" 'CLAUDE.md:1'
	undo 0 --unprotect .envrc,notes.md -- .envrc notes.md
	[[ $(cat notes.md .envrc | xargs) == 'old old' ]]
}

@test "a forged journal gets no write past the guard, and a damaged or newer one is named" {
	local journal
	echo rules >CLAUDE.md
	echo planted >CLAUDE.xx
	script <<<'rm CLAUDE.xx'
	journal=$(echo "$(store)"/*/journal)
	sed -i 's/CLAUDE.xx/CLAUDE.md/' "$journal"
	undo 1 --force
	[[ $(<CLAUDE.md) == rules ]]
	sed -i 's|CLAUDE.md|../escape|' "$journal"
	refuses 'is damaged' undo --force
	[[ ! -e ../escape ]]
	sed -i 's/"version": 1/"version": 2/' "$(store)"/*/point.json
	refuses 'newer format' undo
	succeeds prune --all
	[[ -e $journal ]]
}

@test "what the user saves while the task runs is what comes back" {
	echo first >file
	start_task -- 'write file task; touch ready; await go; rm file'
	echo saved by the user >file
	touch go
	finish_task
	undo 0 -- file
	[[ $(<file) == 'saved by the user' && $err == *'as you saved it'* ]]
	undo 0 --force -- file
	[[ $(<file) == first ]]
}

@test "a large file is deleted without a copy, a sparse one stays sparse, and a moved one that is edited is named" {
	local inode
	head -c 3M /dev/urandom | tee "$scratch/large" moved >large
	truncate -s 1G sparse
	inode=$(stat -c %i large)
	script <<<'rm large; append sparse end; mv moved elsewhere'
	[[ $(stat -c %i "$(store)"/*/links/"$inode") == "$inode" ]]
	(($(du -sk "$(store)"/*/copies | cut -f 1) < 1024))
	[[ $(stat -c %a "$(store)" "$(store)"/*/{,links,journal,copies} | xargs) == '700 700 700 600 600' ]]
	echo more >>elsewhere
	undo 1
	has "$err" 'left moved: its content has since been edited under another name'
	cmp large "$scratch/large"
	[[ $(stat -c '%s %h' sparse) == "$((1 << 30)) 1" && $(du -k sparse | cut -f 1) -lt 1024 ]]
}

@test "with the points on another file system all comes back, and a full one refuses the change" {
	mkdir "$scratch/state"
	head -c 300k /dev/urandom | tee "$scratch/large" >large
	ln large link
	head -c 2M /dev/urandom | tee "$scratch/huge" >huge
	XDG_STATE_HOME=$scratch/state capture unshare --map-root-user --mount sh -ec 'mount -t tmpfs -o size=1m small "$XDG_STATE_HOME"
		"$@" -- "rm large; rm link; refused rm huge; refused write huge x; refused mv huge other"; "$1" undo' - \
		"$hutch" run "${machine[@]}" </dev/null 3>&-
	[[ $status == 0 && $out == *ENOSPC*ENOSPC*ENOSPC && large -ef link ]]
	has "$err" 'refused to change huge: its old state cannot be kept: No space left on device'
	has "$err" --no-undo
	cmp large "$scratch/large"
	cmp huge "$scratch/huge"
}

@test "at the limit changes are refused and no point is pushed out, and only the user turns undo off" {
	local first
	echo precious >file
	head -c 2M /dev/urandom >large
	create dev --undo-limit 1M
	succeeds exec dev -- rm file </dev/null
	first=$(last_point)
	succeeds exec dev -- 'refused append large x; repeat 9000 try touch flood-{}; refused touch more' </dev/null
	[[ $out == *EDQUOT*EDQUOT && $err == *'undo is at its limit'*--no-undo* ]]
	succeeds exec dev -- 'refused touch more' </dev/null
	undo 0 "$first"
	[[ $(<file) == precious ]]
	succeeds prune --undo
	succeeds exec dev -- touch more </dev/null
	printf '[workspace]\nno-undo = yes\n' >.hutch.ini
	script <<<'rm file'
	undo 0
	script --no-undo --undo-limit 1M <<<'append large x; rm file'
	refuses 'ran with --no-undo' undo
	[[ ! -e file ]]
}

@test "each task in a VM or under mcp starts a point, which log lists and a reset keeps" {
	local points
	echo zero >file
	create dev
	succeeds exec dev -- write file one </dev/null
	succeeds exec dev -- read file </dev/null
	succeeds exec dev -- 'write file two; touch added' </dev/null
	succeeds exec dev -- write file three </dev/null
	succeeds reset dev
	succeeds log --list
	mapfile -t points < <(awk '/dev: .*\(point, / { print $1 }' <<<"$out")
	[[ ${points[*]##*.} == '1 3 4' ]]
	succeeds log "${points[0]}"
	undo 1 "${points[0]}"
	undo 0 dev
	[[ $(<file) == two ]]
	undo 0 "${points[1]}"
	[[ $(<file) == one && ! -e added ]]
	succeeds exec dev -- write file four </dev/null
	undo 0 --since "${points[0]}"
	[[ $(<file) == zero ]]
}

@test "a run that changes nothing keeps nothing, and undo does not reach past it unasked" {
	echo old >file
	script <<<'read file; touch file'
	[[ ! -e $(store) ]]
	script <<<'write file new'
	script <<<'read file'
	undo 0
	[[ $(<file) == new && $err == *"the last task that has a point is $(last_point)"* ]]
}

@test "points expire by their own age and size, and prune shows and frees them" {
	local small large old
	truncate -s 300M large
	script <<<'touch one'
	old=$(last_point)
	script <<<'touch two'
	small=$(last_point)
	script <<<'rm large'
	large=$(last_point)
	age_point "$old" 15
	age_point "$small" 3
	age_point "$large" 3
	succeeds prune --dry-run
	[[ $out == *"$old"*"$large"* && $out != *"$small"* && $err == *'prune --undo'* && -e $(store)/$old ]]
	start_task -- 'touch ready; await go'
	await test ! -e "$(store)/$old" -a ! -e "$(store)/$large"
	[[ -e $(store)/$small ]]
	succeeds prune --undo
	[[ $out == *"$small"* && $err == *'in use'* ]]
	undo 0
	[[ ! -e ready && -e two ]]
}

@test "a long log is not copied for an added line, and temporary files do not use the limit up" {
	head -c 5M /dev/urandom | tee "$scratch/log" log moved >rewritten
	script --undo-limit 6M <<-END
		append log line; append moved line; mv moved elsewhere; append rewritten line; write rewritten new
		$(printf 'touch temporary-%s; rm temporary-%s; ' {1000..2999}{,})
	END
	(($(stat -c %s "$(store)"/*/journal) < 20000))
	undo 0
	[[ $(ls) == $'log\nmoved\nrewritten' ]]
	for name in *; do
		cmp "$name" "$scratch/log"
	done
}

@test "no task reads a point, though the folder above them is shared" {
	echo deleted >file
	script <<<'rm file'
	mkdir "$HOME/.local/state/other"
	script --read "$HOME/.local" <<<"list $HOME/.local/state; echo and; list $(store)"
	[[ $out == $'hutch\nother\nand' ]]
	fails_with 'would show what hutch keeps' --read "$(store)/$(last_point)" -- true
}
