#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # an inner shell expands what is quoted; the helpers set the variables
load helpers

# chooses PLATFORM ENTRY...
chooses() {
	python3 "$top/tests/host/oci.py" "$scratch/oci.tar" "${@:2}"
	succeeds image import "$scratch/oci.tar" chosen
	script --image chosen <<<'env PLATFORM'
	[[ $out == "$1" ]]
}

@test "of an archive's entries the one for this host is taken" {
	local own=linux/$debian_arch
	chooses "$own" "windows/$debian_arch" "$own" unknown/unknown
	chooses "$own" "$own/v9" "$own/v9+again" "$own" "$own/v8"
	chooses "$own/v8" "$own+absent" "$own/v9" "$own/v8"
	chooses "$own" "$own+signed"
	chooses "$own" linux/riscv64+saved "$own"
	chooses "$own" linux/riscv64+saved "$own+saved"

	python3 "$top/tests/host/oci.py" two.tar "$own+saved" "$own+saved+again"
	refuses 'it holds several images' image import two.tar
	python3 "$top/tests/host/oci.py" none.tar linux/riscv64+saved "$own+absent"
	refuses "it holds no image for $own" image import none.tar
}

@test "long-lived VMs share one file of their image, which outlasts the default image" {
	local roots=("$HOME"/.local/share/hutch/vms/{one,two}/state/root.sqfs)
	mkdir "$scratch/cache"
	cp -r "$XDG_CACHE_HOME/hutch" "$scratch/cache"
	# No hard link leads out of another mount.
	XDG_CACHE_HOME=$scratch/cache unshare --map-root-user --mount sh -ec 'mount --bind "$XDG_CACHE_HOME" "$XDG_CACHE_HOME"
		for name in one two; do "$0" create "$name" "$@"; "$0" stop "$name"; done' "$hutch" "${machine[@]}" 3>&-
	[[ ${roots[0]} -ef ${roots[1]} && $(stat -c %h "${roots[0]}") == 2 ]]
	rm "$scratch"/cache/hutch/image-*/root.sqfs
	succeeds rm one
	XDG_CACHE_HOME=$scratch/cache succeeds exec two -- echo whole
	[[ $out == whole ]]
}
