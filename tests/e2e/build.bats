#!/usr/bin/env bats
# shellcheck disable=SC2154 # helpers.bash sets the variables
load helpers

@test "the kernel's build fails when an option was dropped" {
	local config=("$XDG_CACHE_HOME"/hutch/kernel-*/config)
	"$top/kernel-config/check" "${config[0]}" "$top"/kernel-config/{base,docker,"$arch"}.config
	printf 'CONFIG_SOUND=y\n# CONFIG_SMP is not set\n' >fragment
	capture "$top/kernel-config/check" "${config[0]}" fragment
	((status == 1))
	has "$err" CONFIG_SOUND
	has "$err" CONFIG_SMP
	printf '# CONFIG_SOUND is not set\nCONFIG_SMP=y\n' >later
	"$top/kernel-config/check" "${config[0]}" fragment later
}

@test "the demo shows what it says" {
	capture "$top/scripts/demo" </dev/null 3>&-
	((status == 0))
	has "$out" 'The host confirms'
}
