#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; the helpers set the variables
load helpers
load servers

# A registry, by the name registry.test and over TLS, whose base image has openssl; and a web site.
serve_all() {
	make_root openssl
	serve_nginx registry.test site.test other.test
	serve_images
	serve 5443 socat "OPENSSL-LISTEN:5443,bind=$address,fork,reuseaddr,verify=0,cert=$scratch/server.pem,key=$scratch/server.key" \
		"TCP:$address:5000"
	site+=(--resolve "registry.test:443=$address:5443" --allow 'GET registry.test,GET site.test')
	cat >Dockerfile <<-'END'
		FROM registry.test/base
		ENV BUILT=yes
		RUN printf 'GET /page HTTP/1.0\r\nHost: site.test\r\n\r\n' | openssl s_client -quiet -verify_return_error site.test:443 >/page && \
			! wget -q http://other.test/by-build
	END
}

@test "Docker builds, runs and composes under the allowlist, and a privileged container is still in the sandbox" {
	local port
	patience=400
	serve_all
	echo rules >CLAUDE.md
	socat -u UNIX-LISTEN:docker.sock "CREATE:$scratch/reached" 3>&- &
	background+=("$!")
	await test -S docker.sock
	echo docker.sock >.dockerignore
	cat >compose.yaml <<-'END'
		services:
		  web: {image: built, command: httpd -f -h /, ports: ["127.0.0.1:8080:80"], stop_signal: SIGKILL}
		  client: {image: built, depends_on: [web], volumes: [".:/work"], command: "sh -c 'until wget -qO /work/composed web/page; do sleep 1; done'"}
	END
	start_task --docker -p 0:8080 "${site[@]}" -- sh -exc 'trap "touch ready" EXIT
		docker build --progress=plain -t built .
		docker run --rm --privileged -v "$PWD:/work" built sh -c "echo written >/work/file; ! echo planted >/work/CLAUDE.md"
		! docker pull other.test/base || exit
		! sudo curl -s --unix-socket docker.sock http://host/ || exit
		docker save -o built.tar built
		docker compose up -d
		until test -s composed; do sleep 0.2; done; touch ready; until test -e go; do sleep 0.2; done'
	port=$(sed -n 's/.*published at 127.0.0.1://p' "$scratch/err.task")
	curl -fsS "http://127.0.0.1:$port/page" | grep served
	touch go
	finish_task
	((status == 0))
	grep served composed
	[[ $(<file) == written && $(<CLAUDE.md) == rules && ! -e $scratch/reached ]]
	has "$err" 'refused to change CLAUDE.md'
	lacks "$(access_log)" other.test
	succeeds image import built.tar
	[[ $out == built:latest* ]]
}

@test "image build makes an image from a Dockerfile in a VM of its own" {
	patience=400
	serve_all
	cd ..
	succeeds image build -t shop --engine "$ENGINE" "${site[@]}" project
	has "$err" 'blocked other.test'
	task -w project --image shop -- sh -c 'echo $BUILT $(tail -n 1 /page)' </dev/null
	[[ $out == 'yes served' ]]
	lacks "$(rdsquashfs --describe "$HOME"/.local/share/hutch/images/names/shop*/root.sqfs)" hutch
	fails_with 'needs an image that has dockerd' -w project --image shop --docker -- true
}
