#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; helpers.bash sets the variables
load helpers

@test "exec sums up its task's files and refs, as the guest's git leaves them" {
	make_repository
	git commit -q --allow-empty -m second
	git branch other
	echo stashed >file && git stash -q
	local tip stash
	tip=$(git rev-parse --short=12 HEAD) stash=$(git rev-parse --short=12 stash)
	create dev

	succeeds exec dev -- git gc -q
	[[ $err == *'only the repository changed'* && $err != *'the task '* ]]
	succeeds exec dev -- git status
	lacks "$err" 'hutch diff'

	succeeds exec --report report.json dev -- sh -ec "git branch -qD other; git stash clear; git reset -q --hard HEAD~
		git checkout -qb new; echo two >>file; git commit -qam 'Add two'; ln -s $scratch/victim report.json"
	has "$err" "the task deleted refs/heads/other, which was at $tip"
	has "$err" "the task moved refs/heads/main back from $tip"
	has "$err" "the task deleted stash@{0}, which was at $stash"
	has "$err" "1 changed, 1 added; see 'hutch diff', or 'hutch undo'"
	[[ ! -e $scratch/victim && ! -L report.json ]]
	jq -e '.status == 0 and .ending == "exited" and .branch == "new" and .point == "\(.run).\(.task)" and
		.changes.paths[0] == {path: "file", change: "changed"}' report.json
	succeeds diff
	[[ $out == *'# created refs/heads/new at '*' Add two'*$'\n+two'* ]]
	git apply -R --check "$scratch/out"

	succeeds exec -d dev -- sh -c 'touch ready; until [ -e go ]; do sleep 0.2; done'
	local first=$out
	await test -e ready
	succeeds exec dev -- touch go
	succeeds attach dev "$first"
	has "$err" "2 added; see 'hutch diff --since $(jq -r .run report.json).$first'"
	refuses 'cannot go with --detach' exec -d --report report.json dev -- true
}
