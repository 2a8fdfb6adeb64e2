#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; the helpers set the variables
load ../helpers
load ../servers
# shellcheck disable=SC2034 # the helpers use it
patience=600

@test "Docker's images last across stops, freed disk returns to the host, and a reset ends them" {
	local disk=$HOME/.local/share/hutch/vms/dev/state/disk before
	make_root
	cp "$scratch/root.tar" .
	create dev --docker
	succeeds exec dev -- sh -c 'docker import root.tar kept && dd status=none if=/dev/zero of=$HOME/large bs=1M count=200 conv=fsync'
	succeeds stop dev
	before=$(du -m "$disk" | cut -f 1)
	succeeds exec dev -- sh -c 'rm ~/large; sync; docker run --rm kept echo lasted'
	[[ $out == lasted ]]
	succeeds stop dev
	(($(du -m "$disk" | cut -f 1) < before - 150))
	succeeds reset dev
	succeeds exec dev -- docker images -q
	[[ -z $out ]]
}

@test "Compose runs two services, and one is reached from the host" {
	local port
	serve_build
	cat >compose.yaml <<-'END'
		services:
		  web: {build: ., image: built, command: httpd -f -h /, ports: ["127.0.0.1:8080:80"]}
		  client:
		    image: registry.test/base
		    volumes: [".:/work"]
		    command: sh -c 'until wget -qO /work/composed web/page; do sleep 1; done'
	END
	start_task --docker -p 0:8080 "${site[@]}" -- sh -c 'docker compose up -d && until test -s composed; do sleep 0.2; done
		touch ready; until test -e go; do sleep 0.2; done'
	port=$(sed -n 's/.*published at 127.0.0.1://p' "$scratch/err.task")
	curl -fsS "http://127.0.0.1:$port/page" | grep served
	grep served composed
	touch go
	finish_task
}

@test "image build makes an image from a Dockerfile in a VM of its own" {
	serve_build
	cd ..
	succeeds image build -t shop --engine "$ENGINE" "${site[@]}" project
	has "$err" 'blocked other.test'
	task -w project --image shop -- sh -c 'echo $BUILT $(tail -n 1 /page)' </dev/null
	[[ $out == 'yes served' ]]
	lacks "$(rdsquashfs --describe "$HOME"/.local/share/hutch/images/names/shop*/root.sqfs)" hutch
	fails_with 'needs an image that has dockerd' -w project --image shop --docker -- true
}
