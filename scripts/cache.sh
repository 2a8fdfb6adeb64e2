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

archive_name_entry() {
	tar -tf "$GUEST_ARCHIVE" | sed -En "s,^hutch-[^/]*-$arch/lib/hutch/($cache_kind-[0-9a-f]{16})/\$,\1,p" | grep . ||
		die "GUEST_ARCHIVE=$GUEST_ARCHIVE is no archive of hutch for $arch; name one that 'make dist' has made"
}

archive_unpack_entry() {
	step "unpacking it from $GUEST_ARCHIVE" tar -x -f "$GUEST_ARCHIVE" -C "$1" --no-same-owner --strip-components=4 \
		--wildcards "*/lib/hutch/$cache_kind-*"
}

# cache_main KIND [--name]
# Prints the entry's path after building it if need be, or with --name only its name. The caller
# defines `inputs`, which prints all that the result depends on, and `build OUTPUT SCRATCH`.
# The kernel and the image come from $GUEST_ARCHIVE instead, if that is set.
cache_main() {
	local name entry
	cache_kind=$1
	if [[ -n ${GUEST_ARCHIVE-} && $cache_kind == @(kernel|image) && -z ${KERNEL_FRAGMENT-} ]]; then
		name=$(archive_name_entry) || exit
		cache_builder=archive_unpack_entry
	else
		name=$cache_kind-$(inputs | sha256sum | cut -c -16)
		cache_builder=build
	fi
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
	"$cache_builder" "$cache_partial/output" "$cache_partial/scratch"
	sync "$cache_partial"/output/*
	mv "$cache_partial/output" "$entry"
	rm -rf "$cache_partial" "$cache_log"
	trap - EXIT
	say "built in $((SECONDS - start)) s"
}
