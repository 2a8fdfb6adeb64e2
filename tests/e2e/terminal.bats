#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; helpers.bash sets the variables
load helpers

# bats test_tags=rig
@test "vim edits a file and follows a resize" {
	open_screen
	run_on_screen '-- vim -u NONE -N -n notes'
	await shows '"notes" \[New\]'
	type_line ':echo &columns . "x" . &lines'
	await shows 100x30
	screen resize-window -x 120 -y 40
	has_resized() {
		type_line ':echo &columns . "x" . &lines'
		shows 120x40
	}
	await has_resized
	screen send-keys i typed Escape
	type_line ':wq'
	ends_restored 0
	[[ $(<notes) == typed ]]
}

@test "a shell in the guest has Ctrl-C and job control" {
	open_screen
	run_on_screen "-e 'PS1=guest> ' -- bash --norc"
	await shows '^guest>'
	type_line "sh -c 'touch ready; exec sleep 1000'"
	await test -e ready
	screen send-keys C-z
	await shows Stopped
	type_line 'kill %1; wait; sh -c "touch again; exec sleep 1000"'
	await test -e again
	screen send-keys C-c
	type_line 'echo "interrupted $?"'
	await shows 'interrupted 130'
	type_line 'exit 3'
	ends_restored 3
}

@test "a stream that is redirected is not the terminal" {
	open_screen
	run_on_screen "-q -- sh -c 'test -t 0 && test -t 1 && echo apart >&2' 2>errors"
	ends_restored 0
	[[ $(<errors) == apart ]]
	run_on_screen "-q -- sh -c 'test -t 1 || echo plain; exit 4' >output"
	ends_restored 4
	[[ $(<output) == plain ]]
}
