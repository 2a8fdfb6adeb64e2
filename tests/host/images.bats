#!/usr/bin/env bats
# shellcheck disable=SC2154 # the helpers set the variables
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
