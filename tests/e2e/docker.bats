#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; the helpers set the variables
load helpers
load servers

@test "Docker builds and runs under the allowlist, and a privileged container is still in the sandbox" {
	# shellcheck disable=SC2034 # the helpers use it
	patience=400
	serve_build
	echo rules >CLAUDE.md
	socat -u UNIX-LISTEN:docker.sock "CREATE:$scratch/reached" 3>&- &
	background+=("$!")
	await test -S docker.sock
	script --docker "${site[@]}" <<-'END'
		docker build --progress=plain -t built .
		docker run --privileged -v "$PWD:/work" built sh -c 'cp /page /work; ! echo planted >/work/CLAUDE.md'
		refused docker pull other.test/base
		refused sudo curl -s --unix-socket docker.sock http://host/
		docker save -o built.tar built
	END
	grep served page
	[[ $(<CLAUDE.md) == rules && ! -e $scratch/reached ]]
	has "$err" 'refused to change CLAUDE.md'
	lacks "$(access_log)" other.test
	succeeds image import built.tar
	[[ $out == built:latest* ]]
}
