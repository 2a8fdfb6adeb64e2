#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2034,SC2154 # the guest expands what is quoted; the helpers set and use the variables
load helpers
load servers

# bats test_tags=rig
@test "a privileged container gets the workspace and the allowed hosts, and no more than the task" {
	patience=400
	make_root
	cp "$scratch/root.tar" .
	serve_http
	echo rules >CLAUDE.md
	script --docker --allow site.test --resolve "site.test:80=$address:8080,other.test:80=$address:8080" <<-'END'
		docker import root.tar base
		docker run --privileged -v "$PWD:/work" base sh -ec 'wget -q -O /work/page http://site.test/page
			! wget -q http://other.test/by-container || exit 1
			! echo planted >/work/CLAUDE.md'
	END
	[[ $(<page) == served && $(<CLAUDE.md) == rules ]]
	lacks "$(server_log)" /by-
	has "$err" 'blocked other.test'
	has "$err" 'refused to change CLAUDE.md'
}

# bats test_tags=slow
@test "a task does not wait for dockerd, and its clients wait for a slow containerd, or learn why that failed" {
	patience=400
	create dev --docker
	succeeds exec --root dev -- sh -c 'printf "%s\n" "#!/bin/sh" "cd $PWD; until [ -e go ]; do sleep 0.2; done" \
		"[ ! -e fail ] || exec echo no such luck" "exec /usr/bin/containerd \"\$@\"" |
		install /dev/stdin /usr/local/bin/containerd' </dev/null
	succeeds stop dev
	succeeds exec dev -- sh -c 'docker info -f "{{.Driver}}" & sleep 17; ! pgrep -x dockerd && touch go && wait $!' </dev/null
	[[ $out == overlay2 ]]
	succeeds stop dev
	touch fail
	! succeeds exec dev -- docker ps </dev/null || false
	has "$err" 'no such luck'
}
