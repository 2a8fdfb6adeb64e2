#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2034,SC2154 # the guest expands what is quoted; the helpers set and use the variables
load ../helpers
load ../servers
load clones

docker=(--docker --boot-timeout 12m)
patience=900

# bats test_tags=core
@test "clones find dockerd running, under IDs of their own, and with nothing of an earlier task" {
	own_cache
	make_root
	cp "$scratch/root.tar" .
	for _ in 1 2; do
		script "${docker[@]}" <<-END
			${birth[*]} /run/docker.pid | xargs >>births
			[[ -z \$(docker images -q) ]]
			curl -fsS --unix-socket /run/docker.sock localhost/info >>infos
			docker import root.tar base
			docker run -v "\$PWD:/work" base sh -c 'hostname; od -An -N 8 -t x8 /dev/urandom' >>own
		END
	done
	[[ $(uniq births | wc -l) == 1 && $(jq -r .ID infos | cat - own | sort -u | wc -l) == 6 ]]
}

# bats test_tags=rig
@test "a clone's dockerd pulls and builds through that VM's own authority" {
	own_cache
	serve_build
	task "${docker[@]}" -- true </dev/null
	script "${docker[@]}" "${site[@]}" <<<'docker build -t built . && docker run built cat /page >page'
	grep served page
	lacks "$(access_log)" /by-
}

# bats test_tags=rig
@test "where dockerd is not ready for the snapshot, each clone starts its own" {
	own_cache
	cat >setup.sh <<-'END'
		printf '%s\n' '#!/bin/sh' '[ -e /run/hutch/workspace ] || exit' 'exec /usr/sbin/dockerd "$@"' |
			sudo install /dev/stdin /usr/local/sbin/dockerd
	END
	for _ in 1 2; do
		script "${docker[@]}" --setup setup.sh <<<"${birth[*]} >>births; docker info -f {{.ID}} >>own"
	done
	[[ $(uniq births | wc -l) == 1 && $(sort -u own | wc -l) == 2 ]]
}
