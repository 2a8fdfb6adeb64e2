#!/usr/bin/env bats
# shellcheck disable=SC2034 # the helpers use the patience
load ../helpers
load ../servers
patience=3600

@test "a gigabyte goes each way through interception in bounded memory" {
	bulk_transfer 1G
}

@test "an intercepted stream outlasts ten minutes of silence" {
	idle_stream 630
}
