#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; helpers.bash sets the variables
load helpers

run_on_screen() {
	type_line "stty -g >$scratch/before; $hutch run --engine $ENGINE --boot-timeout 3m $1; s=\$?; stty -g >$scratch/after; echo \"status \$s\""
}

ends_restored() {
	await shows "status $1\$"
	cmp "$scratch/before" "$scratch/after"
}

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

@test "the terminal is restored after a timeout and after the VM dies" {
	open_screen
	run_on_screen '--timeout 1s -- sleep 1000'
	ends_restored 124
	run_on_screen "-- sh -c 'tput smcup; sleep 1000'"
	is_full_screen() {
		[[ $(screen display -p '#{alternate_on}') == "$1" ]]
	}
	await is_full_screen 1
	pid=$(pgrep -P "$(screen display -p '#{pane_pid}')")
	kill -9 "$(pgrep -P "$pid" hutch-vm)"
	ends_restored 125
	shows 'the vm process was killed by signal 9'
	is_full_screen 0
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

@test "the task cannot set the clipboard, though the same bytes pass through a pipe" {
	cat >probe <<-'END'
		printf '\033]52;c;b3V0\a\033]2;titled\a'
		printf '\033]52;c;ZXJy\033\\' >&2
	END
	open_screen
	screen set -s set-clipboard on
	run_on_screen '-- sh probe'
	ends_restored 0
	[[ $(screen display -p '#{pane_title}') == titled && -z $(screen list-buffers) ]]
	type_line "clear; $hutch run --engine $ENGINE --boot-timeout 3m -- sh probe | cat; echo piped \$?"
	await shows 'piped 0'
	[[ $(screen list-buffers -F '#{buffer_sample}') == out ]]
}
