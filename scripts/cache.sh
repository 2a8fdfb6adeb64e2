# shellcheck shell=bash
# The build cache, shared by the scripts that make the kernel, the image and the rig.
#
# An entry is a folder named after a digest of its inputs. It is built under another name and
# renamed, so it exists whole or not at all, and a lock makes a second build wait for the first.
# The caller runs under `set -euo pipefail`.

# shellcheck source=scripts/architecture.sh
. "$(dirname "${BASH_SOURCE[0]}")/architecture.sh"

cache_root=${XDG_CACHE_HOME:-$HOME/.cache}/hutch

say() {
	printf '%s: %s\n' "$cache_kind" "$*" >&2
}

die() {
	say "$@"
	exit 1
}

# Runs a long step with its output in the log, and says every half minute that it is still going.
step() {
	local title=$1 start=$SECONDS
	shift
	say "$title"
	# Nothing is written to the pipe. It closes when the step ends.
	{ "$@" >>"$cache_log" 2>&1 </dev/null || exit; } | while read -r -t 30 || (($? > 128)); do
		say "  $((SECONDS - start)) s: $(tail -n 1 "$cache_log" | tr -cd '[:print:]' | cut -c -70)"
	done && return
	tail -n 20 "$cache_log" >&2
	die "$title failed; the whole log is in $cache_log"
}

# cache_main KIND [--name]
# Prints the entry's path after building it if need be, or with --name only its name. The caller
# defines `inputs`, which prints all that the result depends on, and `build OUTPUT SCRATCH`.
cache_main() {
	local name entry
	cache_kind=$1
	name=$cache_kind-$(inputs | sha256sum | cut -c -16)
	if [[ ${2-} == --name ]]; then
		echo "$name"
		return
	fi
	entry=$cache_root/$name
	[[ -d $entry ]] || cache_fill "$entry"
	echo "$entry"
}

cache_fill() {
	local entry=$1 start=$SECONDS
	mkdir -p "$cache_root"
	exec 9>"$cache_root/$cache_kind.lock"
	if ! flock -n 9; then
		say "waiting for another build"
		flock 9
	fi
	[[ ! -d $entry ]] || return 0

	cache_log=$cache_root/$cache_kind.log
	cache_partial=$cache_root/$cache_kind.partial
	trap 'rm -rf "$cache_partial"' EXIT
	rm -rf "$cache_partial" "$cache_log"
	mkdir -p "$cache_partial"/{output,scratch}
	build "$cache_partial/output" "$cache_partial/scratch"
	sync "$cache_partial"/output/*
	mv "$cache_partial/output" "$entry"
	rm -rf "$cache_partial" "$cache_log"
	trap - EXIT
	say "built in $((SECONDS - start)) s"
}
