#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # inner shells expand what is quoted; helpers.bash sets the variables
load helpers
load administer

# Makes $source a checkout as `make` leaves it, and takes the cache away from hutch.
copy_checkout() {
	local kind
	source=$scratch/source
	mkdir -p "$source/build"
	cp -r "$top"/{LICENSE,docs,packaging,scripts} "$source"
	cp "$top"/build/{hutch,linked} "$source/build"
	for kind in kernel image agents; do
		ln -s "$XDG_CACHE_HOME/hutch/$kind"-* "$source/build/$kind"
	done
	export XDG_CACHE_HOME=$scratch/empty
}

@test "the package runs a task with neither the checkout nor the cache" {
	local package installed=$scratch/root/usr/bin/hutch
	copy_checkout
	package=$("$source/packaging/deb")
	has "$(dpkg-deb --field "$package" Depends)" libslirp0
	dpkg-deb --extract "$package" "$scratch/root"
	rm -r "$source"
	hutch=$installed task -- sh -c 'echo done >result'
	[[ $status == 0 && $(<result) == 'done' ]]
	rm "$scratch"/root/usr/lib/hutch/kernel-*/[vI]*
	hutch=$installed fails_with 'install hutch again' -- true
}

@test "an installation has a manual and completion, and can be removed without a trace" {
	local prefix="$scratch/my & prefix"
	copy_checkout
	"$source/packaging/install" install '' "$prefix"
	[[ $("$prefix/bin/hutch" --version) =~ ^hutch\ [0-9]+\.[0-9]+\.[0-9]+$ ]]
	grep -q -e '-boot.\?-timeout' "$prefix/share/man/man1/hutch.1"
	grep -q placeholder "$prefix/share/man/man7/hutch-secrets.7"
	"$hutch" --help | sed -n 's/^  \(.\{16\}\).*/\1/p' | while read -r -a words; do
		echo "looking for an example of: ${words[*]}"
		"$hutch" "${words[@]}" --help | grep -E "^  (claude .* )?hutch (image )?(${words[*]}|prune)"
	done
	offers() {
		PATH=$prefix/bin:$PATH bash -c '. "$0"; COMP_WORDS=(hutch "$@") COMP_CWORD=$#; _hutch; echo "${COMPREPLY[*]}"' \
			"$prefix/share/bash-completion/completions/hutch" "$@"
	}
	[[ $(offers po) == policy && $(offers policy '') == 'show check import' ]]
	[[ $(offers policy check --prot) == --protect && $(offers exec dev --det) == --detach ]]
	[[ -z $(offers run -- ls --mem) ]]
	"$source/packaging/install" uninstall '' "$prefix"
	[[ -z $(find "$prefix" ! -type d) ]]
}

@test "the doctor passes a sound machine, and gives the fix for each fault" {
	# Whoever runs the tests need not be allowed to use KVM.
	succeeds doctor || [[ $(grep ^FAILED <<<"$out" | awk '{ print $2 }') == /dev/kvm ]]
	has "$out" 'a process can be jailed'
	mkdir -m 500 "$scratch/closed"
	XDG_CACHE_HOME=$scratch/empty XDG_STATE_HOME=$scratch/closed/state capture "$hutch" doctor
	((status == 1))
	grep -E "^FAILED +guest .*run 'make'" <<<"$out"
	grep -E '^FAILED +scratch disks .*XDG_STATE_HOME' <<<"$out"
	mkdir "$scratch/small"
	XDG_DATA_HOME=$scratch/small capture unshare -Urm sh -ec '
		echo 0 >/proc/sys/user/max_user_namespaces
		mount -t tmpfs -o size=1m small "$XDG_DATA_HOME"
		mount --bind /dev/null "$(command -v skopeo)"
		"$0" doctor' "$hutch"
	((status == 1))
	grep -E '^FAILED +namespaces .*user.max_user_namespaces' <<<"$out"
	grep -E '^FAILED +images and VMs +only 1 MiB free.*hutch prune' <<<"$out"
	grep -E '^warning +skopeo +missing.*install the package skopeo' <<<"$out"
}

# results: the doctor's verdict on each guest's check, from its JSON in $out.
results() {
	jq -r '.checks | .[map(.name) | index("cold boot"):][] | "\(.name): \(.result)"' <<<"$out"
}

# bats test_tags=core
@test "the doctor proves an installation with real guests, and its report has nothing private" {
	mv "$HOME" "$scratch/Ada Private" && export HOME="$scratch/Ada Private"
	write_policy <<<$'[network]\ndeny = *.hutch.test'
	capture "$hutch" doctor --test --json "${machine[@]}" --timeout 10m 3>&-
	# Whoever runs the tests need not be allowed to use KVM.
	[[ $status == 0 || $(jq -r '.checks[] | select(.result == "failed") | .name' <<<"$out") == /dev/kvm ]]
	results
	[[ $(results | grep -v '^snapshot start' | grep -c ': ok$') == 10 ]]
	[[ $(results) == *"snapshot start: "@($([[ $ENGINE == kvm ]] && echo 'ok|warning' || echo skipped))* ]]
	jq -e --arg kernel "$(uname -r)" '.kernel == $kernel and .distribution and .cpu.count > 0 and any(.checks[]; .ms > 0)' <<<"$out"
	[[ $out != *@(Ada|Private|$scratch|$XDG_CACHE_HOME)* && -z $(find "$HOME/.local" -type f) ]]
}

@test "the doctor's test fails where a guest does not boot, or a check does not hold" {
	administer <<<$'[network]\ndeny = allowed.hutch.test\n[workspace]\nprotect = doomed'
	capture "$hutch" doctor --test --json "${machine[@]}" 3>&-
	[[ $status == 1 && $(jq .ok <<<"$out") == false ]]
	[[ $(results | sed -n 's/: failed//p' | xargs) == 'workspace allowed host undo' ]]
	mkdir -p "$scratch/cache/hutch"
	cp -rs "$XDG_CACHE_HOME"/hutch/{kernel,image,agents}-* "$scratch/cache/hutch"
	for file in "$scratch"/cache/hutch/image-*/root.sqfs; do
		rm "$file" && truncate -s 1M "$file"
	done
	XDG_CACHE_HOME=$scratch/cache capture "$top/build/hutch" doctor --test "${machine[@]}" 3>&-
	((status == 1))
	grep -E '^FAILED +cold boot .*image .* is damaged' <<<"$out"
	grep -E '^skipped +secret' <<<"$out"
}
