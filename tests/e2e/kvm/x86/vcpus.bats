#!/usr/bin/env bats
# shellcheck disable=SC2154 # the helpers set the variables
load ../../helpers

# bats test_tags=core
@test "a young clone's TSC goes on from where it was saved, and none is called invariant if the host doubts its own" {
	"$top/build/vcpus"
}
