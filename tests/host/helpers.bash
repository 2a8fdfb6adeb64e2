# shellcheck shell=bash
# The helpers of the end-to-end tests, for a stand-in guest. Its commands are in guest/commands.c.

# shellcheck source=tests/e2e/helpers.bash
. "$(dirname "${BASH_SOURCE[0]}")/../e2e/helpers.bash"
patience=60 pause=0.02

# script [OPTION...]: runs the commands on standard input in the guest, and expects success.
script() {
	task "$@" -- "$(cat)" </dev/null
	((status == 0))
}
