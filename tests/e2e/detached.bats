#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; the helpers set the variables
load helpers
load detached

@test "a detached shell is looked at, attached and left, and its report comes with its status" {
	detach job -e 'PS1=guest> ' -- bash --norc
	await has_printed 'guest>' job
	capture timeout 1 "$hutch" attach job <<<'echo "size $(stty size)"' 3>&-
	open_screen
	type_line "$hutch attach job; echo status \$?"
	type_line 'echo "size $(stty size)"; echo new >file'
	await shows 'size 30 100'
	screen send-keys C-] d
	await shows 'status 0'
	type_line "clear; $hutch attach job; echo status \$?"
	type_line 'seq 100000; exit 7'
	await shows 'status 7'
	shows '1 added'
	gives 7 wait job
	"$hutch" output job | grep -x '[0-9]\+' | cmp - <(seq 100000)
}

# bats test_tags=slow
@test "a detached run whose command is missing fails at once, with the status of any run" {
	gives 127 run -d "${machine[@]}" --name job -- missing
	[[ -z $out && $err == *'missing: command not found in the guest'* ]]
	refuses 'no VM named job' wait job
}
