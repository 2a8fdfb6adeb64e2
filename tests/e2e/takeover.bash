# shellcheck shell=bash
# shellcheck disable=SC2154 # the helpers set the variables

# take_over MODE ARG...
take_over() {
	capture timeout "$patience" python3 "$top/tests/e2e/takeover.py" "$1" "$scratch" "$hutch" "${@:2}" 3>&-
	((status == 0))
}
