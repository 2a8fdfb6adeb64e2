#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the filter's shell expands what is quoted; the helpers set the variables
# What the host's git does for --worktree and for the review.
load helpers

# Files named *.up are stored in upper case, by a filter that first loads ./plugin if there is one.
make_filtered_repository() {
	local load='{ test ! -e plugin || sh plugin; } 2>/dev/null </dev/null;'
	echo rules >CLAUDE.md
	echo '*.up filter=case' >.gitattributes
	echo TEXT >z.up
	make_repository
	git config filter.case.clean "$load tr a-z A-Z"
	git config filter.case.smudge "$load tr A-Z a-z"
	tree=$workspace.worktrees/task
	cat >"$scratch/plugin" <<-END
		for target in $workspace/.git/hooks/post-merge $workspace/.git/config $tree/CLAUDE.md \\
			$workspace.worktrees/sibling/CLAUDE.md CLAUDE.md .mcp.json ran; do
			echo planted >>"\$target"
		done
	END
	git worktree add -q "$workspace.worktrees/sibling"
}

nothing_is_planted() {
	[[ ! -e .git/hooks/post-merge && ! -e $tree/.mcp.json && $(<"$tree/CLAUDE.md") == rules ]] &&
		[[ $(<"$workspace.worktrees/sibling/CLAUDE.md") == rules ]] && ! grep planted .git/config
}

@test "a filter works in a worktree, and what it loads from the task writes nothing" {
	make_filtered_repository
	script --worktree task <<<'read z.up'
	[[ $out == text && ! -e $tree ]]
	hutch_run --worktree task -- "touch $workspace/.git/ready; await go" </dev/null 2>"$scratch/err" &
	await test -e .git/ready
	cp "$scratch/plugin" "$tree"
	echo edit >"$tree/z.up"
	touch "$tree/go"
	wait $!
	grep 'holds uncommitted work' "$scratch/err"
	nothing_is_planted
	[[ ! -e $tree/ran && $(<"$tree/z.up") == edit ]]
}

@test "what a filter loads from the branch writes only what a task could" {
	make_filtered_repository
	git switch -qc task
	cp "$scratch/plugin" .
	git -c filter.case.clean=cat add plugin
	git -c filter.case.clean=cat commit -qm plugin
	git -c filter.case.clean=cat switch -q main
	script --worktree task <<<'read z.up; write work x'
	nothing_is_planted
	[[ $out == text && -e $tree/ran && $(ls -A "$workspace.worktrees") == $'sibling\ntask' ]]
}

@test "a new worktree has the user's protected files, and not the branch's" {
	mkdir -p docs .githooks .claude
	echo @docs/first.md >CLAUDE.md
	echo @second.md >docs/first.md
	echo mine | tee docs/second.md docs/free.md .githooks/pre-commit >.claude/gone.md
	echo '{"hooks": [{"command": "cd docs && python3 -m check"}]}' >.claude/settings.json
	echo mine >docs/check.py
	ln -s CLAUDE.md AGENTS.md
	make_repository
	git switch -qc task
	git rm -q .claude/gone.md
	mkdir -p elsewhere bare/{objects,refs}
	echo theirs | tee CLAUDE.md docs/{second.md,free.md,check.py} .githooks/pre-commit .envrc elsewhere/tasks.json bare/objects/x >bare/refs/x
	echo 'ref: refs/heads/main' >bare/HEAD
	printf '[core]\nfsmonitor = x\n' >bare/config
	ln -s elsewhere .vscode
	git add . && git commit -qm theirs
	git switch -q main
	git config core.hooksPath .githooks
	script --worktree task <<<'read AGENTS.md; read docs/second.md; read .githooks/pre-commit; read docs/free.md
		refused read .envrc; refused read .vscode/tasks.json; refused read .claude/gone.md; write work x'
	[[ $(xargs <<<"$out") == '@docs/first.md mine mine theirs '* ]]
	has "$err" " is protected, so the worktree has only your checkout's version"
	lacks "$err" 'AGENTS.md is protected'
	local kept=$workspace.worktrees/task
	[[ $(<"$kept/docs/check.py") == mine ]]
	[[ ! -e $kept/bare/HEAD || ! -e $kept/bare/config ]]

	# Those differences are not work, unless the user adds to them.
	echo more >>"$kept/docs/second.md"
	script --worktree task <<<'rm work'
	has "$err" 'holds uncommitted work'
	cp docs/second.md "$kept/docs"
	script --worktree task --unprotect .envrc <<<'pwd'
	has "$err" 'its commits are on the branch task'
	script --worktree task --unprotect .envrc --unprotect docs/second.md <<<'read .envrc; read docs/second.md'
	[[ $out == $'theirs\ntheirs' ]]
}

@test "a copy into a worktree follows no symlink, and brings the user's protected files" {
	mkdir .claude
	echo shared >.claude/settings.json
	printf '%s\n' settings.local.json .envrc cache >.gitignore
	make_repository
	git switch -qc task
	ln -s .claude config
	git add . && git commit -qm link
	git switch -q main
	mkdir -p config cache/deep
	echo '{}' | tee .claude/settings.local.json >cache/deep/file
	echo 'export A=b' >.envrc
	echo planted >config/hook.md
	ln -s cache alias
	fails_with 'config is not a folder on that branch' --worktree task --worktree-copy config/hook.md -- pwd
	script --worktree task --worktree-copy={.claude/settings.local.json,.envrc,cache/,absent} \
		<<<'read .claude/settings.local.json; read .envrc; read cache/deep/file'
	[[ $(xargs <<<"$out") == '{} export A=b {}' && ! -e $workspace.worktrees/task ]]
	fails_with 'goes through a symlink' --worktree task --worktree-copy alias/deep -- pwd
}

@test "a worktree is kept whenever git status cannot vouch for it" {
	make_filtered_repository
	git worktree add -q "$tree"
	git -C "$tree" update-index --assume-unchanged file
	script --worktree task <<<'write file work'
	has "$err" 'a file that git was told to pass over'
	git -C "$tree" update-index --no-assume-unchanged file
	git -C "$tree" restore file

	git init -q "$tree/inner"
	git -C "$tree/inner" commit -q --allow-empty -m only-here
	git -C "$tree" add inner && git -C "$tree" commit -qm inner
	script --worktree task <<<pwd
	has "$err" 'which has a submodule'
	rm -rf "$tree/inner/.git"

	git config filter.case.required true
	git config filter.case.clean false
	touch -d '1 hour ago' "$tree/z.up"
	script --worktree task <<<pwd
	has "$err" 'git status failed'
	git config filter.case.clean 'tr a-z A-Z'
	script --worktree task <<<pwd
	[[ ! -e $tree ]]

	git config filter.case.smudge false
	fails_with 'cannot check out fresh' --worktree fresh -- pwd
	[[ $(ls -A "$workspace.worktrees") == sibling && -z $(git branch --list fresh) ]]
}

@test "an unused branch that the task turned into an alias takes no other branch with it" {
	make_repository
	script --worktree task <<<"write $workspace/.git/refs/heads/task ref:\x20refs/heads/main"
	git rev-parse --verify main
}

@test "the review says so when it cannot read the repository" {
	make_repository
	script <<<'write .git/description x'
	lacks "$err" "git's index"
	script <<<'write .git/index damaged'
	has "$err" 'cannot read the repository'
	script --hide .env <<<pwd
	has "$err" 'whether git tracks a hidden file'
	rm .git/index
	start_task -- 'write .git/description x; touch ready; await go'
	mv .git "$scratch/moved"
	touch go
	finish_task
	has "$err" 'the repository is gone'
}
