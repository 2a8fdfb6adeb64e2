#!/usr/bin/env bats
# shellcheck disable=SC2154 # the helpers set the variables
# Which paths a task may write, through the jailed file server and through 'policy check'.
load helpers

# denied PATH [OPTION...]
denied() {
	capture "$hutch" policy check "${@:2}" write "$1"
	((status == 1))
}

@test "a refusal names its cause and its lift, and a change to what is lifted or imported is reported" {
	mkdir docs
	printf 'See @package.json\nand @README.md\n' >CLAUDE.md
	echo old | tee package.json README.md docs/agents.md >locked
	write_policy <<<$'[workspace]\nprotect = locked'
	script --audit "$scratch/audit" <<<'write package.json new; refused write README.md new; refused write docs/agents.md new; refused rm locked'
	has "$err" 'refused to change README.md: configuration points to it (CLAUDE.md:2); to allow it: --unprotect README.md'
	has "$err" 'review package.json: the task changed it, and CLAUDE.md:1 points to it'
	[[ $err == *'refused to change locked: a --protect rule covers it ('*'.ini:2)'* ]]
	[[ $(jq -r 'select(.path == "README.md") | .origin, .unprotect' "$scratch/audit") == $'CLAUDE.md:2\nREADME.md' ]]
	[[ $(cat package.json README.md docs/agents.md) == $'new\nold\nold' ]]
	denied README.md
	has "$out" '(CLAUDE.md:2); to allow it: --unprotect README.md'

	script --unprotect "README.md, $PWD/docs/agents.md" <<<'write README.md new; write docs/agents.md new; refused write docs/AGENTS.md new'
	has "$err" 'review README.md: the task changed it, and CLAUDE.md:2 points to it'
	has "$err" 'review docs/agents.md: the task changed it'
	[[ $(cat README.md docs/*) == $'new\nnew' ]]
	denied README.md --unprotect README.md --protect '*.md'
	fails_with 'never writable' --unprotect docs/AGENTS.md -- true
	fails_with 'lifted by name' --unprotect docs/.envrc -- true
	fails_with 'lifted by name' --unprotect .git/hooks -- true
	fails_with 'lifted by name' --unprotect .vscode -- true
	fails_with 'always vetted' --unprotect .git/config -- true
	fails_with 'git-hooks, config.worktree' --unprotect git-hook -- true
	fails_with 'within the workspace' --unprotect ../other.md -- true
	printf '[workspace]\nunprotect = README.md\n' >.hutch.ini
	denied README.md
}

@test "a pointer through a symlink outside the workspace holds, for the task and for policy check" {
	git init -q
	ln -s "$PWD" "$scratch/link"
	echo old | tee check >other
	ln -s "$scratch/link/check" .git/hooks/pre-commit
	git config core.hooksPath "$scratch/link/my-hooks"
	script <<<'refused append check new; refused mkdir my-hooks; append other new'
	[[ $(cat check other) == $'old\nold\nnew' && ! -e my-hooks ]]
	denied check
	has "$out" '(.git/hooks/pre-commit); to allow it: --unprotect git-hooks'
	script --unprotect git-hooks <<<'append check new; mkdir my-hooks'
}

@test "a pointer that is added while the task runs holds a second later" {
	make_repository
	mkdir -p part/unseen
	cd part
	echo old | tee script rules.md >unseen/guide.md
	echo '@rules.md' >CLAUDE.md
	start_task -- 'append script new; mkdir hooks; touch ready; await go; sleep 1
		refused append script late; refused touch hooks/pre-push; refused append unseen/guide.md late; touch free'
	mkdir -p new/.claude
	echo '{"command": "cd .. && sh script"}' >new/.claude/settings.json
	echo '@unseen/guide.md' >>rules.md
	git config core.hooksPath part/hooks
	echo '{"command": "'\$'TOOL"}' >.mcp.json
	touch go
	finish_task
	[[ $status == 0 && $(cat script unseen/guide.md) == $'old\nnew\nold' && ! -e hooks/pre-push ]]
	has "$err" "cannot tell what .mcp.json points to: line 1 has \$TOOL"
}

@test "--hide of a symlink hides what it leads to" {
	mkdir real
	echo secret | tee real/env >real/other
	ln -s real/env .env
	script --hide .env <<<'list real; refused read real/env; refused mv real moved; read real/other'
	[[ $out == $'other\nread real/env: ENOENT\nmv real moved: EPERM\nsecret' ]]
	capture "$hutch" policy check --hide .env read real/env
	[[ $status == 1 && $out == *'it is hidden (.env)' ]]
}

@test "a second mount of something protected is protected, and a folder that cannot be listed is named" {
	mkdir -p .claude second docs mirror "$scratch/view"
	echo "@docs/a.md @$scratch/view/b.md" >CLAUDE.md
	echo old | tee .claude/a docs/a.md >file
	# shellcheck disable=SC2016 # the inner shell expands it
	capture unshare --map-root-user --mount sh -ec 'mount --bind .claude second; mount --bind docs mirror
		mount --bind CLAUDE.md file; mount --bind docs "$0"; exec "$@"' "$scratch/view" "$hutch" run "${machine[@]}" -- \
		'refused write second/a new; refused write mirror/a.md new; refused write file new; refused touch docs/b.md; write mirror/c new' </dev/null
	[[ $status == 0 && $(cat .claude/a docs/*) == $'old\nold\nnew' ]]

	mkdir -p "$(printf "%0200d/" {1..21})"
	succeeds policy check write docs/c
	has "$err" 'cannot tell what'
}

@test "in a large tree every pointer holds from the first change on, and one that is unclear is reported" {
	local folder steps=''
	for folder in part-{1..20}/unit-{1..10}; do
		mkdir -p "$folder"
		echo old >"$folder/rules.md"
		echo '@rules.md' >"$folder/CLAUDE.md"
		steps+="refused write $folder/rules.md new; "
	done
	for folder in part-1/unit-1 part-20/unit-10; do
		mkdir "$folder/.claude"
		printf '{\0}' >"$folder/.claude/settings.json"
	done
	script <<<"${steps}write part-1/other.md new"
	[[ $(cat ./*/*/rules.md | uniq) == old && $(<part-1/other.md) == new ]]
	has "$err" part-1/unit-1/.claude/settings.json
	has "$err" part-20/unit-10/.claude/settings.json
}
