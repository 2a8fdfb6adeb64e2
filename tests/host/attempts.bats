#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2030,SC2031,SC2154 # inner shells expand what is quoted; the helpers set the variables
# --copy, apply and discard.
load helpers
load ../e2e/takeover

copies() {
	echo "$HOME/.local/share/hutch/copies"
}

# on NAME [OPTION...]: runs the commands on standard input on that copy.
on() {
	script --copy --name "$@"
}

# apply STATUS ARG...
apply() {
	capture timeout "$patience" "$hutch" apply "${@:2}" </dev/null 3>&-
	((status == $1))
}

# Any write to a folder's files changes this.
stamp() {
	find "${1:-.}" -printf '%p %y %m %s %i %T@ %C@\n' | sort
}

content() (
	cd "${1:-.}" || exit
	find . -printf '%p %y %m %l\n' | sort
	find . -type f -exec cksum {} + | sort
)

conflicts() {
	sed -n 's/^hutch: conflict in \([^:]*\):.*/\1/p' <<<"$err" | xargs
}

state_of() {
	"$hutch" ls --copies --json | jq -r --arg name "$1" '.[] | select(.name == $name) | .state'
}

# The stand-in has no git. So a commit on top of HEAD, which adds the file $1, is made here as $tip,
# and $commit becomes the commands that store it on the branch $2 of the repository in $3.
prepare_commit() {
	local clone=$scratch/clone.$RANDOM
	git clone -q "$(git rev-parse --show-toplevel)" "$clone"
	echo task >"$clone/$1"
	git -C "$clone" add "$1"
	git -C "$clone" commit -qm "add $1"
	tip=$(git -C "$clone" rev-parse HEAD)
	prepare_pack "$clone" "${@:2}"
}

prepare_pack() {
	local name repository=${3:-.git}
	mkdir -p stock
	name=$(git -C "$1" pack-objects -q --revs "$PWD/stock/pack" <<<"$tip"$'\n^HEAD~')
	commit="write $repository/refs/heads/${2:-main} $tip"
	for name in pack-"$name".{pack,idx}; do
		commit+="; copy stock/$name $repository/objects/pack/$name"
	done
}

@test "a task on a copy sees the workspace at its path, and changes nothing there" {
	local before
	mkdir -p src/deep && echo text >src/deep/file && chmod 555 src/deep
	echo linked >one && ln one two && ln -s src/deep/file link && mkfifo fifo
	truncate -s 200M sparse && echo end >>sparse && chmod 750 one && touch -d 2001-02-03 one
	make_repository
	echo uncommitted >>file
	touch .git/index.lock
	before=$(stamp)
	on a <<<'pwd; read file; write new text'
	[[ $out == "$workspace"$'\none\nuncommitted' ]]
	has "$err" "'hutch apply a'"
	diff <(content | grep -v index.lock) <(content "$(copies)/a/files/workspace" | grep -v '/new')
	[[ $(stat -c %Y "$(copies)/a/files/workspace/two") == "$(stat -c %Y one)" ]]
	[[ $(copies)/a/files/workspace/one -ef $(copies)/a/files/workspace/two ]]
	(($(du -sm "$(copies)" | cut -f 1) < 20))
	[[ $(stat -c %a "$(copies)/a") == 700 ]]
	on a --no-undo <<<'read new; rm file; rm sparse; write .git/HEAD broken; mv src moved'
	[[ $out == text && $(stamp) == "$before" ]]
	succeeds undo
	has "$err" "ran on the copy a, and changed nothing here; see 'hutch diff a'"
	refuses "'hutch discard a'" undo a
	succeeds discard a
	[[ -z $(ls -A "$(copies)") && $(stamp) == "$before" ]]
}

@test "the workspace's rules hold in a copy, and what is hidden is not copied" {
	mkdir docs private
	echo "@$workspace/docs/style.md" >CLAUDE.md
	echo topsecret | tee .env private/key target >/dev/null
	ln -s target pointer
	touch docs/style.md locked
	on a --hide .env,pointer --deny-read private --protect locked <<-'END'
		refused write CLAUDE.md x; refused write docs/style.md x; refused write locked x
		refused read .env; refused write .env x; write docs/other.md x
	END
	lacks "$(find "$(copies)" -type f -exec cat {} +)" topsecret
	on b <<<'read .env; write locked x'
	[[ $out == topsecret ]]
	on c --read "$HOME/.local" <<<"list $(copies)"
	[[ -z $out ]]
	fails_with 'is in the workspace' --audit "$(copies)/b/files/workspace/log" -- true
}

@test "apply brings every kind of change over, and undo takes it back" {
	local before
	mkdir -p gone/deep moved to-file && echo old | tee edited removed to-folder gone/deep/a moved/b to-file/c mode touched >/dev/null
	head -c 200000 /dev/urandom >large
	truncate -s 40M long
	before=$(content)
	on a <<-'END'
		append edited new; rm removed; rm gone/deep/a; rmdir gone/deep; rmdir gone; mv moved there
		rm to-folder; mkdir to-folder; write to-folder/d new; rm to-file/c; rmdir to-file; write to-file new
		chmod 755 mode; write touched old; symlink /etc/passwd link; write one x; link one two
		mv large larger; write brief x; rm brief; write Makefile all:; append long end
	END
	apply 0 a
	has "$err" 'applied a: 3 changed, 8 added, 6 deleted'
	has "$err" 'review Makefile'
	diff <(content) <(content "$(copies)/a/files/workspace")
	[[ one -ef two ]]
	apply 0 a
	has "$err" 'nothing of a is left to apply'
	succeeds undo
	[[ $(content) == "$before" ]]
	apply 0 a -- there/b edited
	[[ $(<there/b) == old && $(xargs <edited) == 'old new' && -e removed && ! -e one ]]
}

@test "diff and the report show all the work in a copy, whatever the workspace has become" {
	echo old | tee edited removed >/dev/null
	make_repository
	on a <<<'write edited one; rm removed; write brief x'
	echo mine >edited
	on a --report "$scratch/report" <<<'append edited two; rm brief; write added new'
	has "$err" "in the copy a: 1 changed, 1 added, 1 deleted; see 'hutch diff a'"
	jq -e --arg commit "$(git rev-parse HEAD)" '.copy == "a" and .commit == $commit and
		[.changes.paths[].path] == ["added", "edited", "removed"]' "$scratch/report"
	cd .. && mv project moved && cd moved
	succeeds diff a
	git checkout -q edited
	git apply "$scratch/out"
	[[ $(cat added edited | xargs) == 'new one two' && ! -e removed && ! -e brief ]]
}

@test "a conflict is found by content, and then nothing is changed" {
	local before
	mkdir folder emptied
	echo old | tee both same removed-here removed-there disguised touched free emptied/file >/dev/null
	on a <<-'END'
		write both task; write same new; write removed-here task; rm removed-there; write added task
		write disguised task; write touched task; write free task; rm emptied/file; rmdir emptied
	END
	echo mine | tee both removed-there added emptied/mine >/dev/null
	echo new >same
	rm removed-here
	cp -p disguised "$scratch/times" && echo odd >disguised && touch -r "$scratch/times" disguised
	touch touched
	before=$(stamp)
	apply 1 a
	[[ $(conflicts) == 'added both disguised removed-here removed-there' && $(stamp) == "$before" ]]
	apply 0 a --force
	[[ $(cat both added disguised removed-here touched free | sort -u) == task && $(ls emptied) == mine ]]
	succeeds undo
	[[ $(cat both removed-there added | sort -u) == mine ]]
	on b <<<'write folder/new task; write free task'
	rmdir folder
	ln -s "$scratch" folder
	apply 1 b --force
	[[ ! -e $scratch/new && $(<free) == old ]]
}

@test "apply passes the workspace's guard as it is now" {
	echo old | tee notes.md other >/dev/null
	on a --unprotect .envrc <<<'write notes.md task; write other task; write .envrc task'
	echo @notes.md >CLAUDE.md
	apply 1 a --force
	has "$err" 'cannot apply notes.md: configuration points to it (CLAUDE.md:1)'
	has "$err" 'cannot apply .envrc'
	[[ $(cat notes.md other | sort -u) == old && ! -e .envrc ]]
	apply 0 a --unprotect .envrc,notes.md
	[[ $(cat notes.md other .envrc | sort -u) == task ]]
}

@test "a copy can be applied again after more work" {
	echo old | tee again reverted edited >/dev/null
	on a <<<'write again one; write reverted one; write edited one; write brief one'
	apply 0 a
	echo mine >edited
	on a <<<'write again two; write reverted old; rm brief'
	apply 0 a
	has "$err" 'left edited: it was applied before'
	[[ $(cat again reverted edited | xargs) == 'two old mine' && ! -e brief ]]
	succeeds undo
	apply 0 a -- again
	on a <<<'write edited three'
	apply 1 a
	[[ $(conflicts) == edited ]]
}

@test "an apply that is killed can be run again" {
	touch a-file zz
	on a <<<'rm a-file; mkdir a-file; repeat 1500 write b{} text; rm zz; mkdir zz; touch zz/file'
	"$hutch" apply a </dev/null 3>&- &
	until [[ -e b1 ]] || is_gone $!; do :; done
	kill -9 $! || true
	wait $! || true
	apply 0 a
	diff <(content) <(content "$(copies)/a/files/workspace")
}

@test "an apply that was undone counts for nothing" {
	echo old >file
	on a <<<'write file a; write other a'
	on b <<<'write file b'
	apply 0 a
	succeeds undo
	apply 0 b
	apply 1 a
	[[ $(conflicts) == file && $(<file) == b && ! -e other ]]
}

@test "commits come over as a new branch, which undo removes, and nothing else of the repository does" {
	local before side
	make_repository
	prepare_commit side side && side=$commit
	prepare_commit CLAUDE.md
	git config core.fsmonitor "touch $scratch/ran"
	on a <<<"$side; $commit; write file task; write .git/description task; write .git/refs/tags/v1 $tip"
	git -c core.fsmonitor= commit -q --allow-empty -m later
	before=$(content)
	apply 0 a
	has "$err" 'the new branch hutch/a has'
	has "$err" 'it touches the protected CLAUDE.md'
	has "$err" 'these stay in the copy: refs/heads/side'
	[[ $(git rev-parse hutch/a) == "$tip" && $(git log -1 --format=%s) == later && ! -e $scratch/ran ]]
	[[ $(git for-each-ref --format='%(refname:short)' | xargs) == 'hutch/a main' && ! -e CLAUDE.md ]]
	[[ $(<.git/description) != task ]]
	git -c core.fsmonitor= fsck --strict
	succeeds undo
	[[ $(content) == "$before" ]]
	git branch hutch && git branch hutch-a
	apply 0 a --branch-only
	[[ $(<file) == one && $(git rev-parse hutch-a-2) == "$tip" && $(git rev-parse hutch-a) == "$(git rev-parse main)" ]]
}

@test "objects that a guest has forged stay out of the repository" {
	local before tree forged
	make_repository
	git clone -q . "$scratch/clone"
	tree=$(printf '040000 tree %s\t.git\n' "$(git rev-parse 'HEAD^{tree}')" | git -C "$scratch/clone" mktree)
	tip=$(git -C "$scratch/clone" commit-tree -p HEAD -m planted "$tree")
	git -C "$scratch/clone" update-ref HEAD "$tip"
	prepare_pack "$scratch/clone"
	on a <<<"$commit; write file task"
	tip=$(git rev-parse HEAD) forged=$(printf 'ab%.0s' {1..20})
	on b <<<"try mkdir .git/objects/ab; copy .git/objects/${tip:0:2}/${tip:2} .git/objects/ab/${forged:2}
		write .git/refs/heads/main $forged"
	before=$(stamp)
	apply 1 a
	has "$err" hasDotgit
	apply 0 b
	has "$err" 'no commits come over'
	[[ $(stamp) == "$before" ]]
	apply 0 a -- .
	[[ $(<file) == task && $(git branch | wc -l) == 1 ]]
}

@test "a linked worktree and a subfolder get a repository of their own" {
	local place before
	mkdir sub && touch sub/file
	make_repository
	git worktree add -q "$HOME/linked"
	for place in "$HOME/linked:linked" "$workspace/sub:main"; do
		cd "${place%:*}"
		prepare_commit added "${place#*:}" "$workspace/.git"
		before=$(stamp "$workspace")
		on "${place#*:}" <<<"$commit; write file task; try rm .git; refused write $workspace/.git/hooks/post-merge x"
		[[ $(stamp "$workspace") == "$before" ]]
		apply 0 "${place#*:}"
		has "$err" "git reset hutch/${place#*:}"
		[[ $(git rev-parse "hutch/${place#*:}") == "$tip" && $(<file) == task ]]
		git branch -qD "hutch/${place#*:}"
	done
	git fsck --strict
}

@test "a copy needs no git on the host, and a repository that the task made comes over as files" {
	on a <<<'mkdir .git; write .git/HEAD ref: refs/heads/main; mkdir .git/objects; mkdir .git/refs'
	apply 0 a
	make_repository
	capture unshare --map-root-user --mount sh -ec 'mount --bind /dev/null "$(command -v git)"
		"$0" run "$@" --copy --name b -- "write file task"; "$0" apply b' "$hutch" "${machine[@]}" </dev/null
	has "$err" 'any commits stay in the copy'
	[[ $status == 0 && $(<file) == task ]]
}

@test "one VM has a copy at a time, and one without work goes when its run ends" {
	echo old >file
	mkfifo "$scratch/input"
	hutch_run --copy --name a -- 'write file new; input; write file old' <>"$scratch/input" 2>"$scratch/err.task" &
	pid=$!
	await grep -qs new "$(copies)/a/files/workspace/file"
	[[ $(state_of a) == 'in use' && $("$hutch" ls --json | jq -r '.[].copy') == a ]]
	[[ $(grep -c "$workspace" "/proc/$(pgrep -P "$("$hutch" ls --json | jq '.[].pid')" hutch-vm)/mountinfo") == 0 ]]
	fails_with 'another VM has the copy a' --copy --name a -- true
	refuses 'the copy a is in use' discard a
	echo >"$scratch/input"
	wait "$pid"
	grep 'removed the copy a, which had no changes' "$scratch/err.task"
	[[ -z $(ls -A "$(copies)") ]]
	script --copy <<<'write file new'
	has "$err" "made the copy $(ls "$(copies)"): 1 file"
	apply 0 "$("$hutch" log --list | awk 'END { print $1 }')"
	[[ $(<file) == new && $("$hutch" ls --json) == '[]' ]]
}

@test "only discard deletes work, however deep or locked the task has left it" {
	local name deep=. commands='mkdir shut; touch shut/file; chmod 0 shut'
	name=$(printf 'n%.0s' {1..250})
	for _ in {1..16}; do
		deep+=/$name commands+="; mkdir $deep"
	done
	on a <<<"$commands; touch $deep/${name:0:50}"
	fails_with 'cannot open the audit log' --copy --name unused --audit /missing/log -- true
	"$hutch" run "${machine[@]}" --copy --name unchanged -- 'touch x; rm x; echo done; sleep 1000' \
		</dev/null >"$scratch/out.task" 3>&- &
	await grep -q 'done' "$scratch/out.task"
	[[ ! -e $(copies)/unused ]]
	kill -9 $!
	wait $! || true
	mkdir -p "$(copies)/interrupted/files" && echo half >"$(copies)/interrupted/files/file"
	refuses 'no copy named interrupted' apply interrupted
	succeeds prune --undo
	succeeds prune
	has "$err" "'hutch discard a'"
	[[ $(ls "$(copies)") == a ]]
	sed -i 's/"version": 1/"version": 2/' "$(copies)/a/copy.json"
	refuses 'use a newer hutch' apply a
	fails_with 'use a newer hutch' --copy --name a -- true
	succeeds prune
	[[ $(state_of a) == unreadable ]]
	succeeds discard a
	[[ -z $(ls -A "$(copies)") ]]
}

@test "a copy that does not fit is an error, and leaves nothing" {
	head -c 2M /dev/urandom >large
	mkdir -p "$(copies)"
	capture unshare --map-root-user --mount sh -c 'mount -t tmpfs -o size=1m small "$0"; "$@"; echo "$? $(ls -A "$0")"' \
		"$(copies)" "$hutch" run "${machine[@]}" --copy --name a -- true </dev/null
	[[ $out == '125 ' ]]
	has "$err" 'cannot make the copy a: large: No space left on device'
}

@test "mistakes with copies are named" {
	fails_with 'with --detach or --copy' --name a -- true
	fails_with 'cannot go together' --copy --worktree b -- true
	for name in ../x 1a a..b a.lock ''; do
		fails_with '' --copy --name "$name" -- true
	done
	refuses 'name the copy' apply
	refuses 'no copy named a' apply a
	refuses 'takes the names of copies' discard
	on a <<<'touch file'
	refuses 'there is a copy named a' create a
	refuses 'is not in the workspace' apply a -- ..
	mkdir ../other
	fails_with "a is a copy of $workspace" -w ../other --copy --name a -- true
	cd .. && mv project moved
	refuses 'is gone' apply a
}

@test "a worktree says what uncommitted work it leaves out" {
	make_repository
	touch copied
	script --worktree task --worktree-copy copied <<<'rm copied'
	lacks "$err" 'leaves out'
	echo edit >file
	script --worktree task <<<true
	has "$err" 'the worktree leaves out your uncommitted work in file and 1 more; --copy takes that along'
}

@test "on a full disk a copy refuses the change, and advises no option that it would ignore" {
	mkdir "$scratch/data"
	head -c 2M /dev/urandom >huge
	XDG_DATA_HOME=$scratch/data capture unshare --map-root-user --mount sh -ec 'mount -t tmpfs -o size=3m small "$XDG_DATA_HOME"
		"$@" -- "refused write huge x"' - "$hutch" run "${machine[@]}" --copy </dev/null 3>&-
	[[ $status == 0 && $out == *ENOSPC && $err != *--no-undo* ]]
	has "$err" "make room in hutch's data folder"
}

@test "the children of a copy, if taken over, reach nothing outside" {
	local all
	on a <<<'touch file'
	take_over brief run "${machine[@]}" --copy --name b --boot-timeout 1ms -- true
	all=$out
	take_over brief run "${machine[@]}" --copy --name a --boot-timeout 1ms -- true
	all+=$'\n'$out
	take_over brief apply a
	diff - <(sort -u <<<"$all"$'\n'"$out" | grep -vE '^hutch-(qemu|vm|stack|review)') <<-'END'
		cat read chmod unix abstract tcp signal trace terminal execute
		hutch-apply
		hutch-fill
		hutch-summary
		hutch-work
	END
}
