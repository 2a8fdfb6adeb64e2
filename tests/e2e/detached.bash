# shellcheck shell=bash
# shellcheck disable=SC2154 # helpers.bash sets the variables
# For tests of detached tasks.

# The supervisors that run now are not to outlive the test.
end_with_test() {
	mapfile -t -O "${#background[@]}" background < <("$hutch" ls --json | jq '.[] | select(.long_lived | not) | .pid')
}

# detach NAME ARG...
detach() {
	succeeds run -d "${machine[@]}" --name "$@" </dev/null
	end_with_test
	[[ $out == "$1" ]]
}

# gives STATUS COMMAND [ARG...]
gives() {
	succeeds "${@:2}" </dev/null || true
	((status == $1))
}

has_printed() {
	has "$("$hutch" output "${@:2}")" "$1"
}
