#!/usr/bin/env bats
# shellcheck disable=SC2154 # the helpers set the variables
# hutch takes nothing from a folder that a task writes, though that be outside the workspace.
load helpers

@test "no policy, CA file, program or secret comes from an outer repository or its worktrees" {
	local folder
	mkdir sub
	make_repository
	make_certificate site.test
	for folder in "$workspace/.git" "$workspace.worktrees/other" "$HOME/trusted"; do
		mkdir -p "$folder/bin"
		printf '[network]\nallow = site.test\n' >"$folder/p.ini"
		cp "$scratch/ca.pem" "$folder"
		printf '#!/bin/sh\ntouch %s/ran; echo a-real-value\n' "$folder" >"$folder/bin/git"
		chmod +x "$folder/bin/git"
		printf '[secret TOKEN]\nhosts = site.test\ncommand = %s/bin/git\n' "$folder" >"$HOME/secret.ini"
		if [[ $folder != */trusted ]]; then
			fails_with 'could rewrite the policy file' -w sub --policy "$folder/p.ini" -- true
			fails_with 'could rewrite the CA file' -w sub --ca-file "$folder/ca.pem" -- true
			fails_with "out of the task's reach" -w sub --policy "$HOME/secret.ini" -- true
			fails_with 'name a file outside' -w sub --audit "$folder/log" -- true
			PATH=$folder/bin:$PATH script -w sub <<<true
			[[ ! -e $folder/ran ]]
		fi
	done
	PATH=$folder/bin:$PATH script -w sub --policy "$folder/p.ini" --ca-file "$folder/ca.pem" \
		--policy "$HOME/secret.ini" --audit "$folder/log" <<<true
	[[ -e $folder/ran ]]
	XDG_STATE_HOME=$workspace/.git/state fails_with 'where hutch keeps its policy or state' -w sub -- true
}

@test "a symlink that a task left in an outer repository or a worktree steers no share" {
	mkdir -p sub "$workspace.worktrees/other/results" "$HOME/private"
	make_repository
	ln -s "$HOME/private" "$workspace.worktrees/other/link"
	fails_with 'name its real path' -w sub --read "$workspace.worktrees/other/link" -- true
	script -w sub --read "$workspace.worktrees/other/results" <<<true
}
