#!/usr/bin/env bats
# shellcheck disable=SC2154 # the helpers set the variables
load helpers

@test "the terminal is restored after a timeout and after the VM dies" {
	open_screen
	run_on_screen '--timeout 100ms -- sleep 1000'
	ends_restored 124
	run_on_screen "-- 'echo \\x1b[?1049h; sleep 1000'"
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

@test "the task cannot set the clipboard, though the same bytes pass through a pipe" {
	printf '\e]52;c;b3V0\a\e]2;titled\a' >probe
	local probe="'read probe; warn \\x1b]52\\x3bc\\x3bZXJy\\x1b\\x5c'"
	open_screen
	screen set -s set-clipboard on
	run_on_screen "-- $probe"
	ends_restored 0
	[[ $(screen display -p '#{pane_title}') == titled && -z $(screen list-buffers) ]]
	type_line "clear; $hutch run --engine $ENGINE --boot-timeout 3m -- $probe | cat; echo piped \$?"
	await shows 'piped 0'
	[[ $(screen list-buffers -F '#{buffer_sample}') == out ]]
}
