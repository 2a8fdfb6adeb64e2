#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; the helpers set the variables
load ../helpers
load clones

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
	file=$(list_snapshots)
	[[ $(stat -c %a "$file") == 400 ]]
	[[ $(od -An -v -t u1 -w1 "$file.pages" | sort -u | xargs) == '0 1 2' ]]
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
	file=$(list_snapshots)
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

# bats test_tags=core,arm64
@test "VMs with lasting disks start from one snapshot, which has nothing of any disk" {
	local name
	own_cache
	create one
	create two
	succeeds exec --root one -- sh -c 'echo kept-by-a-task >/kept' </dev/null
	succeeds stop one two
	rm "$snapshots"/*
	for name in one two one; do
		succeeds exec "$name" -- sh -c "${birth[*]} >>births; cat /proc/sys/kernel/random/boot_id >>own
			cat /kept >>seen || echo nothing >>seen; date +%s" </dev/null
		((out <= $(date +%s) && out > $(date +%s) - patience))
		succeeds stop "$name"
	done
	[[ $(uniq births | wc -l) == 1 && $(sort -u own | wc -l) == 3 ]]
	[[ $(xargs <seen) == 'kept-by-a-task nothing kept-by-a-task' ]]
	[[ $(grep -caF kept-by-a-task "$(list_snapshots)") == 0 ]]
}

# bats test_tags=rig
@test "a set-up, and kept caches, start from snapshots too" {
	local run
	own_cache
	echo 'echo made >~/by-setup' >setup.sh
	for run in 1 2; do
		script --setup setup.sh <<<"${birth[*]} >>set-up; cat ~/by-setup >>seen"
		script --setup setup.sh --keep-caches <<<"${birth[*]} >>cached; [[ ! -e ~/left ]]; touch ~/left
			echo $run >>~/.cache/runs; cat ~/by-setup ~/.cache/runs >>seen"
	done
	[[ $(cat set-up cached | uniq | wc -l) == 2 && $(xargs <seen) == 'made made 1 made made 1 2' ]]
}
