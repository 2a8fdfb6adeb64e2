# shellcheck shell=bash
_hutch() {
	mapfile -t COMPREPLY < <("$(dirname "$(readlink -f "$(command -v hutch)")")/../lib/hutch/complete" "${COMP_WORDS[@]:1:COMP_CWORD}")
}
complete -o default -F _hutch hutch
