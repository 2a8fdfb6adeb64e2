#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # inner shells expand what is quoted; the helpers set the variables
load helpers

# A recipe that makes a file in two halves, and waits for the file "go" between them.
write_recipe() {
	export XDG_CACHE_HOME=$scratch/cache
	cat >recipe <<-END
		set -euo pipefail
		. '$top/scripts/cache.sh'
		inputs() { cat input; }
		fill() { echo >>builds; echo first >"\$1"; touch ready; until [[ -e go ]]; do sleep 0.1; done; cat input >>"\$1"; }
		build() { step filling fill "\$1/file"; }
		cache_main thing
	END
	echo one >input
}

@test "two builds at once make one entry, and other inputs make another" {
	write_recipe
	bash recipe >first 3>&- &
	await test -e ready
	bash recipe >second 2>waiting 3>&- &
	await grep -q 'waiting for another build' waiting
	touch go
	await test -s first -a -s second
	cmp first second
	[[ $(wc -l <builds) == 1 && $(<"$(<first)/file") == $'first\none' ]]
	echo two >input
	[[ $(<"$(bash recipe)/file") == $'first\ntwo' ]]
}

@test "a build that is killed leaves no entry, and the next one starts afresh" {
	write_recipe
	setsid bash recipe 3>&- &
	pid=$!
	await test -e ready
	kill -9 -- "-$pid"
	[[ -z $(find "$XDG_CACHE_HOME" -name 'thing-*') ]]
	touch go
	[[ $(<"$(bash recipe)/file") == $'first\none' ]]
}

@test "a kernel download that does not match its checksum is refused" {
	local version
	serve_http
	version=$(sed -n 's/^upstream_version=//p' "$top/kernel-config/build")
	mkdir "$scratch/www/v6.x"
	echo forged >"$scratch/www/v6.x/linux-$version.tar.xz"
	XDG_CACHE_HOME=$scratch/cache KERNEL_TARBALL=/nonexistent KERNEL_MIRROR=http://$address:8080 \
		capture "$top/kernel-config/build"
	((status == 1))
	has "$err" 'does not match its checksum'
}

@test "a build takes its kernel and image from an archive, and refuses one for another machine" {
	local folder=hutch-9.9.9-$arch/lib/hutch name
	export XDG_CACHE_HOME=$scratch/cache GUEST_ARCHIVE=$scratch/my\ archive.tar
	for name in kernel-0123456789abcdef image-fedcba9876543210; do
		mkdir -p "$folder/$name" && echo "$name" >"$folder/$name/file"
	done
	tar -c -f "$GUEST_ARCHIVE" "hutch-9.9.9-$arch"
	[[ $("$top/kernel-config/build" --name) == kernel-0123456789abcdef ]]
	[[ $(<"$("$top/kernel-config/build")/file") == kernel-0123456789abcdef ]]
	tar -c -f "$GUEST_ARCHIVE" --transform="s/-$arch/-s390x/" "hutch-9.9.9-$arch"
	capture "$top/kernel-config/build"
	[[ $status == 1 && $err == *"is no archive of hutch for $arch"* ]]
}
