#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; the helpers set the variables
load ../../e2e/helpers

# Two of the vm process's threads are running, each on a CPU of its own.
run_at_once() {
	[[ $(ps -L -o stat=,psr= -p "$(child_named hutch-vm)" | awk '/^R/ { print $2 }' | sort -u | wc -l) == 2 ]]
}

@test "vCPUs run at once, in a boot and in its clones, and what they do together comes out right" {
	local run
	(($(nproc) == 2))
	serve_http
	head -c 1M /dev/urandom >"$scratch/www/data"
	cat >work <<-'END'
		while [ ! -e go ]; do i=0; while [ $((i += 1)) -lt 2000 ]; do :; done; done
		for i in $(seq 10); do
			curl -fsS -o "/tmp/$1" http://site.test/data && sync "/tmp/$1" && cp "/tmp/$1" "copy-$1-$i"
			flock count sh -c 'echo $(($(cat count) + 1)) >count; date +%s%N >>times'
		done
	END
	for run in 1 2 3; do
		rm -f go times copy-*
		echo 0 >count
		start_task --cpus 2 --report report --allow site.test --resolve "site.test:80=$address:8080" -- \
			sh -c 'taskset 1 sh -e work a & taskset 2 sh -e work b & touch ready; wait' </dev/null
		await run_at_once
		touch go
		finish_task
		[[ $status == 0 && $(<count) == 20 && $(jq .from_snapshot report) == $( ((run > 1)) && echo true || echo false) ]]
		[[ $(cksum "$scratch/www/data" copy-* | cut -d ' ' -f 1,2 | uniq -c) == *' 21 '* ]]
		sort -c -n times
	done
}
