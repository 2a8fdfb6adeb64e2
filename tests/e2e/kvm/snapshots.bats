#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; the helpers set the variables
load ../helpers

# A cache of the test's own, with no snapshot yet.
own_cache() {
	mkdir -p "$scratch/cache/hutch"
	ln -s "$XDG_CACHE_HOME"/hutch/{kernel,image,agents}-* "$scratch/cache/hutch"
	export XDG_CACHE_HOME=$scratch/cache
	snapshots=$XDG_CACHE_HOME/hutch/snapshots
}

# Prints when the guest's system was set up, which only clones have in common.
birth=(stat -c %y /etc/hostname)

# bats test_tags=core,arm64,pages
@test "clones differ in all that must be their own, know the time, and get nothing from an earlier run" {
	local run before file
	own_cache
	for run in 1 2 3; do
		mkdir "../workspace-$run"
		echo "content-of-run-$run" >"../workspace-$run/file"
		before=$(date +%s)
		KEY=secret-of-run-$run script --cpus 2 -w "../workspace-$run" --secret KEY@api.test <<-END
			${birth[*]}
			date +%s
			echo "\$KEY \$(</proc/sys/kernel/random/boot_id) \$(od -An -N 8 -t x8 /dev/urandom) \$(cksum </etc/ssl/certs/hutch.pem)" >own
			[[ ! -e /tmp/file && ! -e /dev/shm/file ]]
			cp file /tmp; cp file /dev/shm
			taskset 1 sleep 0.1; taskset 2 sleep 0.1
		END
		((before <= ${out#*$'\n'} && ${out#*$'\n'} <= $(date +%s)))
		lacks "$err" 'boots anew'
		echo "${out%$'\n'*}" >>births
	done
	[[ $(uniq births | wc -l) == 1 ]]
	[[ $(awk '{ print $1; print $2; print $3; print $4 }' ../workspace-?/own | sort -u | wc -l) == 12 ]]
	file=$(echo "$snapshots"/*)
	[[ $(stat -c %a "$file") == 400 ]]
	[[ $(grep -caF -e -of-run- -e workspace-1 -e "$(cut -d ' ' -f 1 ../workspace-1/own)" "$file") == 0 ]]
}

# bats test_tags=core
@test "a snapshot that is changed, damaged or unwanted gives way to a cold boot" {
	local file place
	own_cache
	boots_anew() {
		task "$@" -- "${birth[@]}" </dev/null
		[[ $status == 0 && -n $out ]] && ! grep -qsxF -- "$out" births && echo "$out" >>births
	}
	boots_anew --no-snapshot
	[[ ! -e $snapshots ]]
	boots_anew
	file=$(echo "$snapshots"/*)
	chmod u+w "$file"
	truncate -s -4096 "$file"
	boots_anew
	# As a bad disk would, these leave its time alone: first the registers, and then the memory.
	for place in "seek=$(($(stat -c %s "$file") / 4096 - 1)) count=1" 'count=4096'; do
		chmod u+w "$file"
		# shellcheck disable=SC2086 # they are several words
		dd if=/dev/zero of="$file" bs=4096 conv=notrunc $place
		touch -m -d @1 "$file"
		boots_anew
		has "$err" 'the snapshot did not start, so the guest boots anew'
	done
	has "$err" 'so will all until the host restarts'
	[[ ! -e $file ]]
	succeeds prune --all
	[[ ! -e $snapshots ]]
}
