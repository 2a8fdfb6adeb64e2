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

# bats test_tags=rig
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

# bats test_tags=rig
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

@test "a damaged disk and a low limit are each named, and hutch's cache is not blamed" {
	create dev
	dd if=/dev/zero of="$HOME/.local/share/hutch/vms/dev/state/disk" bs=4k count=1 conv=notrunc status=none
	refuses "the disk of dev is damaged; 'hutch reset dev'" exec dev -- true
	lacks "$err" "run 'make'"
	capture prlimit --as=900000000 "$hutch" run "${machine[@]}" -- true </dev/null 3>&-
	[[ $status == 125 && $err == *'ulimit -v'* && $err != *"run 'make'"* ]]
}

@test "a command that the guest lacks gets a hint from what the user typed, and the prompt names the VM" {
	mkdir "$scratch/bin"
	printf '#!/bin/sh\ntouch "%s/ran" 2>/dev/null; echo lent\n' "$scratch" >"$scratch/bin/hosts-own"
	chmod +x "$scratch/bin/hosts-own"
	PATH=$scratch/bin:$PATH
	ends_with_hint() {
		! succeeds exec -- "${@:2}" </dev/null && has "$err" "$1"
	}
	create my.dev
	ends_with_hint 'hutch options my.dev --tool hosts-own && hutch stop my.dev' hosts-own
	ends_with_hint 'hutch options my.dev --agent claude' claude
	ends_with_hint 'hutch options my.dev --docker' sh -c 'true && docker ps'
	ends_with_hint "-- sh -c 'make && make test'" 'make && make test'
	ends_with_hint 'command not found' nobody-has-this
	lacks "$err" --tool
	ends_with_hint 'hosts-own: not found' sh -c hosts-own
	lacks "$err" --tool
	task -- hosts-own </dev/null
	[[ $status == 127 && $err == *'--tool hosts-own'* && ! -e $scratch/ran ]]
	succeeds options my.dev --tool hosts-own
	succeeds stop my.dev
	succeeds exec -- bash -ic 'hosts-own; echo "${PS1@P}"; getent hosts "$HOSTNAME"' </dev/null
	[[ $out == lent*hutch@my-dev:*127.0.1.1* ]]
}
