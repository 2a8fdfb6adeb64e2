#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; the helpers set the variables
load ../e2e/helpers
load ../e2e/lfs

@test "Git LFS, with a test that reads a large file and commits another" {
	printf '[vm]\nengine = %s\nboot-timeout = 5m\n' "$ENGINE" | write_policy
	mkdir "$scratch/origin"
	(
		cd "$scratch/origin"
		head -c 200000 /dev/urandom >model.bin
		sha256sum model.bin >sums
		make_lfs_repository
	)
	git clone -q "file://$scratch/origin" .
	succeeds init --yes
	succeeds run -- sh -ec 'sha256sum -c sums; tac model.bin >result.bin; touch model.bin
		git add -A; git commit -qm result; git switch -q --detach HEAD~; git switch -q main
		git init -q --bare /tmp/remote.git; git push -q file:///tmp/remote.git main
		find /tmp/remote.git/lfs/objects -type f -size 200000c | wc -l' </dev/null
	[[ $out == 'model.bin: OK'*$'\n2' && $(git show --name-only --format=) == result.bin ]]
	lacks "$err" 'hutch: blocked'
	lacks "$err" 'hutch: refused'
	is_pointer HEAD:result.bin
	git lfs fsck
}
