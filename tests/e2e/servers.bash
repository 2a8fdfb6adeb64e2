# shellcheck shell=bash
# shellcheck disable=SC2034,SC2154 # the tests use these variables; helpers.bash sets the others
# Real servers on loopback, for the tests of the gateway.

servers=$(echo "$XDG_CACHE_HOME"/hutch/servers-*)
# Made up, and in two pieces so that no file of the tests holds it.
real=sk-real-$((6 * 7))d1e5c0ffee9a7b3

# serve_nginx NAME...: TLS with HTTP/2 on port 8443, and plain HTTP on 8080. Sets `site` to the
# options that lead those names there. Each request is a line of $scratch/access.log.
serve_nginx() {
	local name
	make_certificate "$@"
	site=(--ca-file "$scratch/ca.pem")
	for name; do
		site+=(--resolve "$name:443=$address:8443,$name:80=$address:8080")
	done
	mkdir -p "$scratch"/www/{files,git}
	echo served >"$scratch/www/page"
	sed "s|@SCRATCH@|$scratch|g; s|@ADDRESS@|$address|g; s|@REAL@|$real|g
		s|@BACKEND@|$(git --exec-path)/git-http-backend|" "$top/tests/e2e/nginx.conf" >"$scratch/nginx.conf"
	serve 8443 "$servers/nginx" -e stderr -p "$scratch" -c nginx.conf
}

# publish NAME: version 1.0.0 of an npm package, whose module and command print its name. It is at
# https://registry.test/private/, for whoever has the real token.
publish() {
	local file=${1#*/}-1.0.0.tgz
	mkdir -p "$scratch"/{package/bin,"www/private/$(dirname "$1")"}
	jq -n --arg name "$1" '{name: $name, version: "1.0.0", main: "bin/main.js", bin: "bin/main.js"}' >"$scratch/package/package.json"
	echo "console.log('$1')" >"$scratch/package/bin/main.js"
	tar -czf "$scratch/www/private/$file" -C "$scratch" package
	jq --arg url "https://registry.test/private/$file" --arg sum "$(sha1sum <"$scratch/www/private/$file" | cut -c -40)" \
		'{name, "dist-tags": {latest: .version}, time: {"1.0.0": "2020-01-01T00:00:00Z"},
		versions: {"1.0.0": (. + {dist: {tarball: $url, shasum: $sum}})}}' "$scratch/package/package.json" >"$scratch/www/private/$1"
}

# What nginx serves under /peer/.
serve_peer() {
	serve 9000 python3 "$top/tests/e2e/peer.py" "$address" 9000
}

# serve_git REPOSITORY...: empty ones under /git/ and /acme/, for whoever has the real token as a password.
serve_git() {
	local name
	for name; do
		git init -q --bare -b main "$scratch/www/git/$name.git"
	done
	echo "x-access-token:{PLAIN}$real" >"$scratch/passwords"
	serve 9001 "$servers/fcgiwrap" -s "tcp:$address:9001"
}

# serve_sshd PORT KEY-TYPE: takes the keys in $scratch/authorized, and is in known_hosts as ssh.test.
# It runs as the tests' user, in a namespace where that user has a shell.
serve_sshd() {
	local key=$scratch/host-$1 options=()
	ssh-keygen -q -N '' -t "$2" -f "$key"
	mkdir -p "$HOME/.ssh"
	echo "[ssh.test]:$1 $(<"$key.pub")" >>"$HOME/.ssh/known_hosts"
	echo "git:x:$(id -u):$(id -g)::$scratch:/bin/sh" >"$scratch/passwd"
	[[ ! -e $servers/sshd-session ]] || options+=(-o "SshdSessionPath=$servers/sshd-session")
	[[ ! -e $servers/sshd-auth ]] || options+=(-o "SshdAuthPath=$servers/sshd-auth")
	# shellcheck disable=SC2016 # the inner shell expands it
	serve "$1" unshare --map-current-user --keep-caps --mount sh -c \
		'mount --bind "$0" /etc/passwd && exec setpriv --ambient-caps=-all --inh-caps=-all "$@"' "$scratch/passwd" \
		"$servers/sshd" -D -e -f /dev/null -h "$key" -o "ListenAddress=$address:$1" -o StrictModes=no \
		-o "AuthorizedKeysFile=$scratch/authorized" -o PidFile=none -o PasswordAuthentication=no \
		-o KbdInteractiveAuthentication=no "${options[@]}"
}

access_log() {
	cat "$scratch/access.log"
}

# The most memory that the running task's gateway has had, in KiB.
gateway_peak() {
	awk '/^VmHWM/ { print $2 }' "/proc/$(child_named hutch-gateway)/status"
}

# bulk_transfer SIZE: both ways in both versions of HTTP, with a reader that stalls at first.
bulk_transfer() {
	local version
	serve_nginx api.test
	head -c "$1" /dev/urandom >"$scratch/www/files/source"
	# shellcheck disable=SC2016 # the guest expands it
	TOKEN=$real start_task --secret TOKEN@api.test "${site[@]}" -- bash -c 'set -o pipefail
		for version in 1.1 2; do
			curl -fsS --http$version https://api.test/files/source | (sleep 2; cat >/tmp/copy) &&
				curl -fsS --http$version -H "Authorization: $TOKEN" -T /tmp/copy https://api.test/files/$version
		done; touch ready; until test -e go; do sleep 0.2; done'
	(($(gateway_peak) < 32 * 1024))
	touch go
	finish_task
	for version in 1.1 2; do
		cmp "$scratch"/www/files/{source,"$version"}
		has "$(access_log)" "PUT /files/$version HTTP/$version"
	done
}

# idle_stream SECONDS: events come as they are sent, and a silence between them ends nothing.
idle_stream() {
	local version
	serve_nginx api.test
	serve_peer
	# shellcheck disable=SC2016 # the guest expands it
	TOKEN=$real script --secret TOKEN@api.test "${site[@]}" -e "idle=$1" <<-'END'
		for version in 1.1 2; do
			curl -fsSN --http$version "https://api.test/peer/events?$version" | while read -r line; do
				[[ $line ]] && echo "$line" || continue
				# The server sends the second only when it hears that the first has come.
				[[ $line != *first ]] || { sleep "$idle"; curl -fsS "https://api.test/peer/release?$version"; }
			done >"$version" &
		done
		wait
	END
	for version in 1.1 2; do
		[[ $(<"$version") == $'data: first\ndata: second' ]]
	done
}

# A root in $scratch/root with busybox for its programs. Each PROGRAM of the host's is added.
make_root() {
	local program file root=$scratch/root
	mkdir -p "$root"/{bin,etc}
	for program in busybox "$@"; do
		program=$(command -v "$program")
		cp "$program" "$root/bin"
		for file in $(ldd "$program" 2>/dev/null | grep -o '/[^ ]*'); do
			install -D "$file" "$root$file"
		done
	done
	for program in $(busybox --list); do
		[[ -e $root/bin/$program ]] || ln -s busybox "$root/bin/$program"
	done
	echo root:x:0:0::/root:/bin/sh >"$root/etc/passwd"
	tar --owner 0 --group 0 -cf "$scratch/root.tar" -C "$root" .
}

# save_image FILE NAME LAYER...: as docker save would write it, with a PATH, a variable of its own, and $CONFIG.
save_image() {
	local folder layer layers=()
	folder=$(mktemp -d -p "$scratch")
	for layer in "${@:3}"; do
		layers+=("$(sha256sum <"$layer" | cut -c -64)")
		cp "$layer" "$folder/${layers[-1]}.tar"
	done
	jq -n --arg machine "${ARCHITECTURE:-$(dpkg --print-architecture)}" --argjson more "${CONFIG:-null}" \
		'{architecture: $machine, os: "linux", config: ({Env: ["PATH=/opt/bin:/bin", "FROM_IMAGE=yes"]} + $more),
		rootfs: {type: "layers", diff_ids: $ARGS.positional | map("sha256:" + .)}}' --args "${layers[@]}" >"$folder/config.json"
	jq -n --arg name "$2" '[{Config: "config.json", RepoTags: [$name], Layers: $ARGS.positional | map(. + ".tar")}]' \
		--args "${layers[@]}" >"$folder/manifest.json"
	tar -cf "$1" -C "$folder" --xform 's|^\./||' .
}

# serve_images [SETTING...]: Debian's docker-registry on port 5000, with root.tar as base:latest.
serve_images() {
	printf 'version: 0.1\nhttp: {addr: "%s:5000"}\nstorage: {filesystem: {rootdirectory: %s}}\n' \
		"$address" "$scratch/registry" >"$scratch/registry.yml"
	serve 5000 env "$@" "$servers/docker-registry" serve "$scratch/registry.yml"
	save_image "$scratch/base.tar" base:latest "$scratch/root.tar"
	skopeo --tmpdir "$scratch" copy -q --dest-tls-verify=false --dest-creds user:word "docker-archive:$scratch/base.tar" "docker://$address:5000/base"
}

# serve_build [REGISTRY]: a Dockerfile, with the registry and the site that it needs. Both are
# intercepted. A registry that is named is left for the test to allow.
serve_build() {
	local registry=${1:-registry.test}
	make_root openssl
	serve_nginx "$registry" site.test other.test
	serve_images REGISTRY_LOG_LEVEL=error
	serve 5443 socat "OPENSSL-LISTEN:5443,bind=$address,fork,reuseaddr,verify=0,cert=$scratch/server.pem,key=$scratch/server.key" \
		"TCP:$address:5000"
	site+=(--resolve "$registry:443=$address:5443" --allow 'GET registry.test,GET site.test')
	cat >Dockerfile <<-'END'
		FROM registry.test/base
		ENV BUILT=yes
		RUN printf 'GET /page HTTP/1.0\r\nHost: site.test\r\n\r\n' | openssl s_client -quiet -verify_return_error site.test:443 >/page && \
			! wget -q http://other.test/by-build
	END
}

# A preset of the user's own in $preset, whose agent is a shell.
write_preset() {
	preset=$HOME/.config/hutch/agents/toy
	mkdir -p "$preset"
	cat >"$preset/agent.ini" <<-'END'
		[agent]
		flags = -e -u
		read-only = ~/.toy/settings.json, ~/.toy/hooks/
		instructions = "~/.toy/TOY.md, ~/.toy/skills/"
		transcripts = ~/.toy/chats
		transcript-names = *.jsonl
		sign-in = toy login
		sign-in-allow = api.test

		[key TOY_KEY]
		alias = TOY_OTHER_KEY
		hosts = api.test
		base-url = TOY_URL
	END
	echo '{"hooks": []}' >"$preset/settings.json"
	cat >"$preset/install" <<-'END'
		ln -s /bin/bash bin/toy
		{ echo "$version"; env; ls /run/hutch/workspace; curl -s https://api.test/page || echo no network; } >builder
	END
}
