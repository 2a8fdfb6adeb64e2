#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; helpers.bash sets the variables
load helpers
load lfs

@test "everyday git works" {
	make_repository
	script <<-'END'
		git switch -qc topic
		echo two >file && git commit -qam two
		echo three >file && git stash -q && git stash pop -q && git commit -qam three
		git switch -q main
		echo other >other && git add other && git commit -qm other
		git rebase -q main topic
		git gc -q
		git init -q --bare remote.git
		git remote add origin "$PWD/remote.git"
		git push -qu origin topic
		git branch -m topic renamed
		git init -q nested
		git -C nested config core.symlinks || true
		git -C nested config core.filemode
		git worktree add -q side main
		git -C side status --short
		rm -r nested
	END
	[[ $out == true ]]
	lacks "$err" refused
	git fsck --strict
	[[ $(git log --format=%s | xargs) == 'three two other first' ]]
	[[ $(git rev-parse '@{upstream}') == "$(git -C remote.git rev-parse topic)" ]]
	[[ $(git -C side branch --show-current) == main && ! -e nested ]]
}

@test "a submodule is checked out, and its hooks and config are guarded too" {
	mkdir "$scratch/library"
	(cd "$scratch/library" && make_repository)
	make_repository
	git -c protocol.file.allow=always submodule -q add "$scratch/library" libs/one
	git commit -qm submodule
	git submodule -q deinit --all
	rm -rf .git/modules
	script --read "$scratch/library" <<-'END'
		git -c protocol.file.allow=always submodule -q update --init
		git -C libs/one commit -q --allow-empty -m inner
		refused touch .git/modules/libs/one/hooks/pre-commit
		refused git -C libs/one config core.fsmonitor ./x
		refused git -C libs/one config core.worktree ../../../../..
	END
	[[ $(<libs/one/file) == one && $(git -C libs/one log -1 --format=%s) == inner ]]
	[[ $(git -C libs/one rev-parse --show-toplevel) == "$workspace/libs/one" ]]
}

# bats test_tags=core
@test "nothing planted in a repository runs on the host" {
	make_repository
	git config core.hooksPath tools/hooks
	printf '#!/bin/sh\ntouch %s/ran\n' "$scratch" >payload
	chmod +x payload
	cp .git/config "$scratch/config"
	script <<-'END'
		exec 2>/dev/null
		refused cp payload .git/hooks/pre-commit
		mkdir tools
		refused mkdir tools/hooks
		refused mkdir -p another-worktree/tools/hooks
		refused git config core.fsmonitor ./payload
		refused git config --unset core.hooksPath
		refused git remote add evil 'ext::./payload'
		refused sh -c 'echo "[alias] x = !./payload" >>.git/config'
		refused ln -s ../payload .git/COMMIT_EDITMSG.new
		mkdir -p fake/objects fake/refs sub
		printf '[core]\nbare = false\nfsmonitor = %s\n' "$PWD/payload" >fake/config
		refused sh -c 'echo "ref: refs/heads/main" >fake/HEAD'
		refused sh -c 'echo "gitdir: ../fake" >sub/.git'
		refused sh -c 'echo ../fake >.git/commondir'
		rm -f sub/.git .git/commondir
	END
	cmp .git/config "$scratch/config"
	git commit -q --allow-empty -m host
	git -C fake status
	git -C sub status
	[[ ! -e $scratch/ran ]]
	script --unprotect git-hooks <<<'mkdir tools/hooks && cp payload tools/hooks/pre-commit'
	git commit -q --allow-empty -m lifted
	[[ -e $scratch/ran ]]
}

@test "git works in a linked worktree, under .claude/worktrees too" {
	make_repository
	echo private >untracked
	git worktree add -q .claude/worktrees/task
	cd .claude/worktrees/task
	script -e "MAIN=$workspace" <<-'END'
		echo two >file
		git commit -qam two
		refused cat "$MAIN/untracked"
		refused touch "$MAIN/.git/hooks/pre-commit"
	END
	has "$err" "also sharing the repository $workspace/.git"
	[[ $(git log -1 --format=%s) == two && -z $(git status --porcelain) && ! -e $workspace/.git/hooks/pre-commit ]]
	script --no-outer-git <<<'refused git status'
}

@test "git works in a subfolder of a repository, and its untracked neighbours stay unseen" {
	mkdir app other
	echo app | tee app/file >other/file
	make_repository
	echo private >other/.env
	cd app
	script <<-'END'
		git status --short
		echo changed >file
		git commit -qam changed
		refused cat ../other/.env
		echo vandalized >../other/file
	END
	[[ -z $out ]]
	has "$err" 'also sharing the repository'
	[[ $(git show --name-status --format=) == $'M\tapp/file' && $(<../other/file) == app ]]
}

@test "a .git file cannot have an unrelated repository shared" {
	mkdir "$HOME/private"
	(cd "$HOME/private" && make_repository && git worktree add -q ../private-task)
	local target
	for target in .git .git/worktrees/private-task; do
		echo "gitdir: $HOME/private/$target" >.git
		script -e "OTHER=$HOME/private" <<<'[[ ! -e $OTHER && $(ls /run/hutch) == workspace ]]'
		has "$err" 'no repository that points back'
	done
}

# The branch "other" changes, adds and removes protected files, links and folders.
make_branches() {
	mkdir -p .claude/old package
	echo one | tee CLAUDE.md .claude/old/skill.md package/AGENTS.md >package/source
	ln -s CLAUDE.md AGENTS.md
	make_repository
	git switch -qc other
	git rm -qr .claude package
	mkdir -p .claude/new/deep .vscode
	echo two | tee CLAUDE.md .claude/new/deep/skill.md .vscode/tasks.json >file
	ln -sf file AGENTS.md
	git add . && git commit -qm other
	git switch -q main
}

protected_status() {
	stat -c '%n %i %y %z' CLAUDE.md AGENTS.md .claude .claude/old .claude/old/skill.md package/AGENTS.md
}

@test "git resets, stashes, switches and rebases, and the protected files never change" {
	local before
	make_branches
	echo mine >CLAUDE.local.md
	touch -d '1 hour ago' CLAUDE.md .claude/old/skill.md
	before=$(protected_status && stat -c %z CLAUDE.local.md)
	script <<-'END'
		is_clean() { [[ -z $(git status --porcelain -- . ':!CLAUDE.local.md') ]]; }
		git reset -q --hard
		git checkout -q -- .
		echo edit >file && git stash -q && is_clean && git stash pop -q && git restore .
		echo new >new && git stash -qu && [[ -z $(git status --porcelain) ]] && git stash pop -q && rm new

		git switch -q other
		is_clean
		[[ $(cat CLAUDE.md AGENTS.md .claude/old/skill.md | xargs) == 'one one one' ]]
		[[ $(ls .claude package | xargs) == '.claude: old package: AGENTS.md' ]]
		echo three >file && git commit -qam three
		git switch -q main
		is_clean
		[[ $(<package/source) == one ]]

		git switch -qc work && echo work >file && git commit -qam work
		refused git merge -q other >/dev/null
		git merge --abort
		refused git rebase -q other &>/dev/null
		git rebase --abort
		git rebase -q -X theirs other
		git switch -q main
		is_clean
	END
	[[ $(grep -v '^hutch: .* engine: ' <<<"$err") == "hutch: only the repository changed; see 'hutch diff', or 'hutch undo'" ]]
	[[ $(protected_status && stat -c %z CLAUDE.local.md) == "$before" && ! -e .vscode && ! -e .claude/new ]]
	[[ $(git status --porcelain) == '?? CLAUDE.local.md' && $(git ls-files -v | cut -c 1 | uniq) == H ]]
	[[ $(git diff --name-only other~ work) == file ]]
	git fsck --strict
}

@test "only git has a view of its own, which follows the host and is reported" {
	make_branches
	start_task -- bash -euc 'git switch -q other
		if rm CLAUDE.md || echo x >CLAUDE.md || mkdir .claude/new; then exit 99; fi
		git switch -q main
		touch ready && until test -e go; do sleep 0.2; done
		git diff --name-only
		git reset -q --hard
		git restore --source other .vscode
		git clone -q . copy'
	touch .claude/old/skill.md
	echo edited >CLAUDE.md
	touch go
	finish_task
	((status == 0))
	[[ $out == CLAUDE.md && $(<CLAUDE.md) == edited && ! -e .vscode/tasks.json && ! -e copy/CLAUDE.md && -e copy/file ]]
	has "$err" 'refused to change CLAUDE.md: agent configuration'
	has "$err" "refused to change .vscode/tasks.json: it is protected, so git's change"
	has "$err" "refused to change copy/CLAUDE.md: it is protected, so git's change"
	lacks "$err" 'change .claude/old'
}

@test "a branch switch leaves a protected file as it was, and hutch says how to mend that" {
	echo old >CLAUDE.md
	make_repository
	git switch -qc theirs
	echo new | tee CLAUDE.md file >AGENTS.md
	git add . && git commit -qm theirs
	git switch -q main
	task -- git switch -q theirs </dev/null
	[[ $(git branch --show-current) == theirs && $(<file) == new && $(<CLAUDE.md) == old ]]
	has "$err" 'then run: git restore -- CLAUDE.md'
	has "$err" 'then run: git restore -- AGENTS.md'
	lacks "$err" 'review commit'
	git restore -- CLAUDE.md AGENTS.md
	[[ -z $(git status --porcelain) ]]
}

@test "the report names what to review before running anything" {
	echo old >CLAUDE.md
	make_repository
	script <<-'END'
		blob=$(echo planted | git hash-object -w --stdin)
		plant() { git update-index --add --cacheinfo "100644,$blob,$1"; }
		plant $'odd\e[m/.envrc'
		git update-ref refs/notes/quiet "$(git commit-tree -p HEAD -m x "$(git write-tree)")"
		git reset -q
		plant .mcp.json
		git stash store "$(git stash create)"
		git reset -q
		echo two >file && git stash -q
		git commit -q --allow-empty -m second
		refused git rebase -q --exec false --exec ./later HEAD~ 2>/dev/null
		plant CLAUDE.md
		mkdir -p x/workflows .github && touch x/workflows/ci.yml Makefile notes.txt package.json
		mv x/workflows .github && rm package.json
		ln -s . here && ln -s here/../.ssh up && ln -s notes.txt inside
	END
	has "$err" 'it touches the protected odd\x1b[m/.envrc'
	has "$err" 'it touches the protected .mcp.json'
	has "$err" 'git restore --staged -- CLAUDE.md'
	has "$err" 'review .git/rebase-merge/git-rebase-todo'
	has "$err" 'review Makefile'
	has "$err" 'review .github/workflows/ci.yml'
	has "$err" "review up: a new symlink that leads outside, to $HOME/.ssh"
	[[ $(grep -c '^hutch: review' <<<"$err") == 7 ]]
}

@test "git works on its branch in a subfolder of a worktree that has the user's protected files" {
	mkdir app
	echo one >app/CLAUDE.md
	make_repository
	git switch -qc other
	echo two | tee app/CLAUDE.md app/AGENTS.md >app/source
	git add . && git commit -qm other
	git switch -q main
	cd app
	script --worktree other <<-'END'
		[[ $(<CLAUDE.md) == one && ! -e AGENTS.md && -z $(git status --porcelain) ]]
		git reset -q --hard
		echo three >source && git stash -q && git stash pop -q && git commit -qam three
		git switch -q --detach main && git switch -q other
		git remote add spaced 'https://[::1]:8443/My%20Project?a=b'
		git branch -q --track fix/rules main
	END
	lacks "$err" refused
	has "$err" 'app/CLAUDE.md is protected'
	has "$err" 'its commits are on the branch other'
	[[ $(git show --name-only --format= other) == app/source && -z $(git status --porcelain) ]]
	[[ $(git remote get-url spaced) == 'https://[::1]:8443/My%20Project?a=b' ]]
	git fsck --strict
}

@test "git is reviewed for an agent that keeps transcripts, in a subfolder too" {
	local preset=$HOME/.config/hutch/agents/toy
	mkdir -p "$preset" app
	printf '[agent]\ntranscripts = ~/.toy\ntranscript-names = *.jsonl\n' >"$preset/agent.ini"
	echo 'ln -s /bin/bash bin/toy' >"$preset/install"
	echo rules >app/CLAUDE.md
	make_repository
	cd app
	task toy -c 'touch ~/.toy/chat.jsonl && git rm -q --cached CLAUDE.md && git commit -qm removed' </dev/null
	((status == 0))
	has "$err" 'it touches the protected CLAUDE.md'
}

@test "tasks work side by side in worktrees, and only finished ones are removed" {
	echo .env >.gitignore
	make_repository
	echo setting >.env
	hutch_run --worktree feature/one -- sh -c 'touch "$0/.git/started"; until test -e "$0/.git/go"; do sleep 0.2; done
		echo unsaved >file' "$workspace" </dev/null &
	await test -e .git/started
	fails_with 'another task has it' --worktree feature/one -- true
	script --worktree two --worktree-copy .env <<<'cat .env >file; git commit -qam two'
	has "$err" 'its commits are on the branch two'
	script --worktree idle <<<'[[ ! -e .env ]]'
	script --worktree edited --worktree-copy .env <<<'echo more >>.env'
	has "$err" 'holds uncommitted work'
	touch .git/go
	wait $!
	[[ $(git show two:file) == setting && $(<file) == one ]]
	[[ $(git branch --format='%(refname:short)' | xargs) == 'edited feature/one main two' ]]
	[[ $(echo "$workspace".worktrees/*) == "$workspace.worktrees/edited $workspace.worktrees/feature+one" ]]
	[[ $(<"$workspace.worktrees/feature+one/file") == unsaved ]]
}

@test "git in the guest ignores what the user's does, has the aliases and LFS, and commits where the host signs" {
	make_lfs_repository
	mkdir -p "$HOME/.config/git"
	echo private.env >"$HOME/.config/git/ignore"
	echo '*.txt text' >"$HOME/.config/git/attributes"
	git config --global alias.save 'commit -qm saved'
	git config --global alias.deploy '!echo deployed'
	git config gpg.format ssh
	git config user.signingKey "$HOME/key.pub"
	git config commit.gpgSign true
	git config tag.gpgSign true
	printf 'text\r\n' | tee private.env large.bin >app.txt
	script <<-'END'
		git add -A && git save && git tag -m first v1
		refused git deploy
		git init -q /tmp/other && git -C /tmp/other config commit.gpgSign true
		git -C /tmp/other config commit.gpgSign
	END
	has "$err" 'commits and tags are unsigned'
	has "$err" 'this alias stays on the host'
	[[ $out == true && $(git ls-tree --name-only v1 | xargs) == '.gitattributes app.txt file large.bin' ]]
	[[ $(git show v1:app.txt) == text ]]
	is_pointer v1:large.bin
	lacks "$err" refused
}

# bats test_tags=slow
@test "a clone that borrows objects works with the options that hutch names, on a copy too" {
	local reads=(--read "$HOME/middle/.git/objects" --read "$HOME/first/.git/objects")
	mkdir "$HOME/first"
	(cd "$HOME/first" && make_repository)
	git clone -q --shared "$HOME/first" "$HOME/middle"
	git clone -q --shared "$HOME/middle" .
	echo ../../../middle/.git/objects >.git/objects/info/alternates
	script "${reads[@]}" <<<'echo two >file && git commit -qam two && git fsck'
	lacks "$err" 'could not'
	lacks "$err" 'hutch: the task'
	script "${reads[@]}" --copy --name try <<<'echo three >file && git commit -qam three'
	succeeds apply try "${reads[@]}"
	[[ $(git log --format=%s hutch/try | xargs) == 'three two first' ]]
}
