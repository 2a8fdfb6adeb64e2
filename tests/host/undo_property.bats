#!/usr/bin/env bats
# shellcheck disable=SC2154 # the helpers set the variables
load helpers

# property MODE: sets $undone and $cut. $ROUNDS replaces the 25.
property() {
	capture python3 "$top/tests/host/undo_property.py" "$1" 1 "${ROUNDS:-25}" "$hutch" "${machine[@]}" 3>&-
	((status == 0))
	read -r undone cut <<<"$out"
}

@test "random changes are undone byte for byte, and so is the undo" {
	property whole
	((undone == ${ROUNDS:-25}))
}

@test "so they are after kill -9 of any process of the run" {
	property killed
	((undone > 0 && cut > 0))
}

@test "and after kill -9 of either process of the undo" {
	property interrupted
	((undone > 0 && cut > 0))
}
