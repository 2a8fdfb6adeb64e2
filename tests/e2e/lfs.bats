#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; the helpers set the variables
load helpers
load servers
load lfs

# bats test_tags=slow
@test "LFS files stay pointers, are pushed and fetched with a brokered token, and no hook changes" {
	local hooks
	serve_nginx github.com
	serve_git Shop
	serve_lfs
	head -c 200000 /dev/urandom >old.bin
	make_lfs_repository
	git remote add origin https://github.com/acme/Shop.git
	install /dev/stdin .git/hooks/pre-commit <<<$'#!/bin/sh\necho "$0" >.git/ran'
	rm .git/hooks/post-merge
	hooks=$(cksum .git/hooks/*)
	touch old.bin
	TOKEN=$real script --secret TOKEN@github.com/acme/shop "${site[@]}" <<-'END'
		git lfs install
		head -c 200000 /dev/urandom >new.bin
		git add -A && git commit -qm second
		git push -q origin main
		mv old.bin /tmp && rm -r .git/lfs/objects
		git restore old.bin
		cmp old.bin /tmp/old.bin
	END
	lacks "$err" refused
	is_pointer HEAD:old.bin
	is_pointer HEAD:new.bin
	cmp new.bin "$scratch/lfs/$(basename "$(lfs_object new.bin)")"
	[[ $(cksum .git/hooks/*) == "$hooks" && $(<.git/ran) == *.git/hooks/pre-commit ]]
	[[ $(git config lfs.https://github.com/acme/Shop.git/info/lfs.access) == basic ]]
}

# bats test_tags=slow
@test "a task can be the first to use LFS, and plants no hook by that" {
	git config --global user.name Test && git config --global user.email test@example.test
	script <<-'END'
		git init -q -b main && git init -q --bare remote.git
		refused git config core.hooksPath
		git lfs install && git lfs track '*.bin'
		echo new >new.bin && git add new.bin && git commit -qm first
		git push -q "file://$PWD/remote.git" main
	END
	lacks "$err" 'refused to change .git'
	[[ -z $(find . -name pre-push) ]]
	is_pointer HEAD:new.bin
	cmp new.bin "remote$(lfs_object new.bin)"
}

# bats test_tags=slow
@test "git status works on LFS files in a read-only workspace" {
	echo old | tee same.bin >changed.bin
	make_lfs_repository
	echo new >changed.bin && touch same.bin
	script --read-only <<<'git status --porcelain'
	[[ $out == ' M changed.bin' ]]
	lacks "$err" .git/lfs
}

# bats test_tags=slow
@test "without git-lfs in the image, adding an LFS file is an error" {
	make_root git
	succeeds image import "$scratch/root.tar" plain
	make_lfs_repository
	echo new | tee file >new.bin
	task --image plain -- sh -c 'git add file && ! git add new.bin' </dev/null
	((status == 0))
	has "$err" 'git-lfs: not found'
	[[ $(git diff --cached --name-only) == file ]]
}

# bats test_tags=slow
@test "LFS files work from a subfolder of a worktree" {
	mkdir app
	echo old | tee outer.bin >app/inner.bin
	make_lfs_repository
	cd app
	script --worktree task <<-'END'
		[[ $(<inner.bin) == old && -z $(git status --porcelain) ]]
		echo new >inner.bin && git commit -qam new
	END
	lacks "$err" refused
	has "$err" 'removed the worktree; its commits are on the branch task'
	is_pointer task:app/inner.bin
	[[ $(git diff --name-only main task) == app/inner.bin && $(git cat-file --filters task:app/inner.bin) == new ]]
}

# bats test_tags=slow
@test "a copy's LFS objects come over with its commits, if they are what their names say" {
	local object
	echo one >a.bin
	make_lfs_repository
	script --copy --name try <<-'END'
		for text in two three; do echo $text >a.bin && git commit -qam $text; done
	END
	object=$(echo "$HOME"/.local/share/hutch/copies/try/*/workspace)/$(lfs_object <(echo two))
	echo 222 >"$object"
	capture "$hutch" apply try --branch-only
	has "$err" 'its content does not have that digest'
	[[ $status == 1 && -z $(git branch --list 'hutch/*') ]]
	echo two >"$object"
	succeeds apply try
	succeeds discard try
	[[ $(git cat-file --filters hutch/try~:a.bin) == two && $(<a.bin) == three ]]
	git lfs fsck main..hutch/try
}
