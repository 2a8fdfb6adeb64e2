#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; the helpers set the variables
load ../helpers
load ../servers

@test "Docker's images last across stops, freed disk returns to the host, and a reset ends them" {
	local disk=$HOME/.local/share/hutch/vms/dev/state/disk before
	make_root
	cp "$scratch/root.tar" .
	create dev --docker
	succeeds exec dev -- sh -c 'docker import root.tar kept && dd status=none if=/dev/zero of=~/large bs=1M count=200 conv=fsync'
	succeeds stop dev
	before=$(du -m "$disk" | cut -f 1)
	succeeds exec dev -- sh -c 'rm ~/large; sync; docker run --rm kept echo lasted'
	[[ $out == lasted ]]
	succeeds stop dev
	(($(du -m "$disk" | cut -f 1) < before - 150))
	succeeds reset dev
	succeeds exec dev -- docker images -q
	[[ -z $out ]]
}
