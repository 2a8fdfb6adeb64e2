#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; helpers.bash sets the variables
load helpers

# Gives the test a cache of its own, in which it can replace $kernel or $image.
copy_cache() {
	cp -rs "$XDG_CACHE_HOME" "$scratch/cache"
	export XDG_CACHE_HOME=$scratch/cache
	kernel=$(echo "$XDG_CACHE_HOME"/hutch/kernel-*/[vI]*)
	image=$(echo "$XDG_CACHE_HOME"/hutch/image-*/root.sqfs)
}

@test "a mistake on the command line is named, with its fix" {
	fails_with 'unknown flag --alow; did you mean --allow?' --alow x.test -- true
	fails_with 'unknown flag -z' -z -- true
	fails_with '--memory needs a value' --memory -- true
	fails_with "--memory '4': write a number and a unit" --memory 4 -- true
	fails_with 'more memory than this host has' --memory 4000T -- true
	fails_with 'from 1 to 64' --cpus=0 -- true
	fails_with 'write a duration' --timeout soon -- true
	fails_with 'a host, not a URL' --allow https://x.test/ -- true
	fails_with 'the presets are' --allow @nope -- true
	fails_with 'NAME:PORT=ADDRESS:PORT' --resolve x.test=1.2.3.4 -- true
	fails_with 'no command to run' --
	fails_with 'cannot read the CA file' --ca-file "$scratch/missing" -- true
	fails_with 'has no PEM certificate' --ca-file /etc/passwd -- true
	fails_with '\x1b[2J' --allow $'\e[2J' -- true
	capture "$hutch" rum
	((status == 125))
	capture "$hutch" run --help
	((status == 0))
	has "$out" '--allow RULE'
}

@test "a folder that cannot safely be shared is refused" {
	mkdir -p "$HOME/.claude/skills" "$HOME/.config/hutch" "$HOME/.local/state" sub/.github/hooks
	touch file
	ln -s "$HOME" home-link
	fails_with 'No such file or directory' -w missing -- true
	fails_with 'is not a folder' -w file -- true
	fails_with 'the whole host' -w / -- true
	fails_with 'belongs to the kernel' -w /proc/sys -- true
	fails_with 'is the home folder' -w home-link -- true
	fails_with 'holds the home folder' -w "$scratch" -- true
	fails_with 'agent configuration' -w "$HOME/.claude/skills" -- true
	fails_with 'agent configuration' -w sub/.github/hooks -- true
	fails_with 'policy or state' -w "$HOME/.config" -- true
	fails_with 'policy or state' -w "$HOME/.config/hutch" -- true
	fails_with 'policy or state' -w "$HOME/.local/state" -- true
	XDG_CACHE_HOME=$workspace/cache fails_with 'policy or state' -- true
}

@test "a policy or CA file that the task could rewrite is refused" {
	echo '[network]' >policy.ini
	mkdir -p "$HOME/.config/hutch"
	fails_with 'could rewrite the policy file' --policy policy.ini -- true
	fails_with 'could rewrite the CA file' --ca-file ca.pem -- true
	ln -s "$workspace/policy.ini" "$HOME/.config/hutch/policy.ini"
	fails_with 'could rewrite the policy file' -- true
}

@test "a mistake in a policy file stops the run" {
	printf '[network]\n\nalow = x.test\n' >"$scratch/policy.ini"
	fails_with "policy.ini:3: unknown key 'alow'; did you mean 'allow'?" --policy "$scratch/policy.ini" -- true
	fails_with 'cannot read the policy file' --policy "$scratch/missing.ini" -- true
}

@test "the administrator's denials beat the user's flags" {
	mkdir -p "$scratch/etc/hutch/policy.d"
	printf '[network]\ndeny = *.site.test\n' >"$scratch/etc/hutch/policy.d/10-site.ini"
	cp /etc/ld.so.cache "$scratch/etc"
	capture unshare --map-root-user --mount sh -c 'mount --bind "$0" /etc && exec "$@"' "$scratch/etc" \
		"$hutch" run --engine "$ENGINE" --allow a.site.test,other.test -- getent hosts a.site.test other.test </dev/null
	has "$out" other.test
	lacks "$out" site.test
}

@test "a missing kernel or image says how to build it" {
	copy_cache
	rm "$kernel"
	fails_with "cannot read the guest kernel" -- true
	rm "$image"
	fails_with "cannot read the default image" -- true
	has "$err" "run 'make'"
}

# bats test_tags=core
@test "a damaged image or kernel ends with the cause" {
	copy_cache
	rm "$image"
	head -c 1M /dev/zero >"$image"
	fails_with 'cannot mount /dev/vda' -- true
	has "$err" 'Kernel panic'
	has "$err" "delete it and run 'make'"
	rm "$kernel"
	echo 'not a kernel' >"$kernel"
	fails_with "delete it and run 'make'" -- true
}

# bats test_tags=core
@test "a guest that never boots is given up at the limit" {
	local original offset
	copy_cache
	original=$(readlink "$kernel")
	rm "$kernel"
	cat "$original" >"$kernel"
	# Its code becomes halt instructions, or the first one a branch to itself.
	if [[ $arch == x86_64 ]]; then
		offset=$(readelf -lW "$kernel" | awk '$1 == "LOAD" { print $2; exit }')
		head -c 4M /dev/zero | tr '\0' '\364' | dd of="$kernel" seek=$((offset)) oflag=seek_bytes conv=notrunc status=none
	else
		printf '\0\0\0\x14' | dd of="$kernel" conv=notrunc status=none
	fi
	fails_with 'did not boot within 3 s' --boot-timeout 3s -- touch ran
	[[ ! -e ran ]]
}

# bats test_tags=core
@test "a guest that resets itself during the task ends with 125" {
	local -A reboot=([x86_64]=169 [arm64]=142)
	fails_with 'reset itself during the task' -- sudo perl -e "syscall ${reboot[$arch]}, 0xfee1dead, 0x28121969, 0x1234567"
}

# bats test_tags=core
@test "the kvm engine is used only where the CPU has it, and never falls back silently" {
	if ! has_virtualization; then
		fails_with 'the kvm engine needs hardware virtualization' --engine kvm -- true
		return
	fi
	capture unshare --map-root-user --mount sh -c 'mount -t tmpfs none /dev && mkdir /dev/kvm && exec "$@"' - "$hutch" run -- true </dev/null
	((status == 125))
	has "$err" 'cannot open /dev/kvm'

	# On arm64 the device is the only sign of what the CPU has.
	local -A causes=([x86_64]='cannot open /dev/kvm' [arm64]='the kvm engine needs hardware virtualization')
	local -A engines=([x86_64]=auto [arm64]=kvm)
	capture unshare --map-root-user --mount sh -c 'mount -t tmpfs none /dev && exec "$@"' - "$hutch" run --engine "${engines[$arch]}" -- true </dev/null
	((status == 125))
	has "$err" "${causes[$arch]}"
}
