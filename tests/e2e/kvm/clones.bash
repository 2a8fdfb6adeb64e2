# shellcheck shell=bash
# shellcheck disable=SC2034,SC2154 # the tests use these variables, and the helpers set those

# A cache of the test's own, with no snapshot yet.
own_cache() {
	mkdir -p "$scratch/cache/hutch"
	ln -s "$XDG_CACHE_HOME"/hutch/{kernel,image,agents}-* "$scratch/cache/hutch"
	export XDG_CACHE_HOME=$scratch/cache
	snapshots=$XDG_CACHE_HOME/hutch/snapshots
}

# Prints when the guest booted, which only clones have in common.
birth=(stat -c %y /dev/fd)

list_snapshots() {
	find "$snapshots" -type f ! -name '*.*'
}
