#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; the helpers set the variables
load helpers
load servers

as_typed() {
	PATH=${hutch%/*}:$PATH timeout -k 5 "$patience" sh -c "$1" 3>&-
}

# documented COMMAND: it is in the README, and a shell runs it as it stands there. The user's policy
# file gives it the tests' machine, and the options in `site` that lead to the stand-ins.
documented() {
	readme_commands | grep -xF -- "$1" >/dev/null || {
		echo "the README does not have: $1" >&2
		return 1
	}
	printf '%s\n' "${machine[@]#--}" | paste -d = - - | sed '1i [vm]' | write_policy
	printf '%s\n' "${site[@]#--}" | paste -d = - - | sed '/^=$/d; 1i [network]' >>"$HOME/.config/hutch/policy.ini"
	as_typed "$1"
}

# In the background, for finish_task. `documented` is given the file "input".
start() {
	touch input
	"$@" <input >"$scratch/out.task" 2>"$scratch/err.task" 3>&- &
	pid=$!
	background+=("$pid")
}

# A registry with one package, and a project that needs it.
serve_registry() {
	serve_https registry.test
	mkdir "$scratch/package"
	echo '{"name": "answer", "version": "1.0.0"}' >"$scratch/package/package.json"
	echo 'module.exports = 42' >"$scratch/package/index.js"
	tar -czf "$scratch/www/answer.tgz" -C "$scratch" package
	cat >"$scratch/www/answer" <<-END
		{"name": "answer", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {"name": "answer",
		"version": "1.0.0", "dist": {"tarball": "https://registry.test/answer.tgz"}}}}
	END
	echo '{"dependencies": {"answer": "1"}, "scripts": {"test": "sh check"}}' >package.json
	printf 'audit=false\nupdate-notifier=false\n' >.npmrc
	site=(--resolve "registry.test:443=$address:8443")
	printf 'registry = "https://user:hunter2@registry.test/"\r\ncafile=%s\n//registry.test/:_authToken=hunter2\n' \
		"$scratch/ca.pem" >"$HOME/.npmrc"
}

# bats test_tags=slow
@test "README: make test has no network for npm, but npm ci replaces node_modules and keeps protected names off the host" {
	serve_registry
	mkdir online
	mv package.json .npmrc online
	mkdir -p package/.idea node_modules/shipper/.idea
	echo '{"name": "shipper", "version": "1.0.0"}' >package/package.json
	echo shipped | tee package/CLAUDE.md package/.idea/x.xml node_modules/shipper/CLAUDE.md >node_modules/shipper/.idea/old.xml
	tar -czf shipper.tgz package
	rm -r package
	echo '{"dependencies": {"shipper": "file:shipper.tgz"}}' >package.json
	echo '{"lockfileVersion": 3, "packages": {"": {"dependencies": {"shipper": "file:shipper.tgz"}},
		"node_modules/shipper": {"version": "1.0.0", "resolved": "file:shipper.tgz"}}}' >package-lock.json
	printf 'test:\n\t@sh -e steps\n' >Makefile
	cat >steps <<-'END'
		(cd online; npm install --registry https://registry.test >&2 || echo "status $?")
		npm ci --no-audit --no-update-notifier >&2
		cd node_modules/shipper
		cat CLAUDE.md .idea/*
		ls -A | xargs
		echo "$HUSKY"
	END
	capture documented "hutch run -- make test" </dev/null
	[[ $status == 0 && $out == $'status 1\nshipped\nshipped\n.idea CLAUDE.md package.json\n0' && -z $(server_log) ]]
	has "$err" 'blocked registry.test; to allow it: --allow registry.test'
	lacks "$err" refused
	[[ -f node_modules/shipper/package.json && -z $(find . -iname CLAUDE.md -o -name .idea) ]]
}

# bats test_tags=rig
@test "README: @npm installs from the user's registry, and leaves its credentials on the host" {
	serve_registry
	cat >check <<-'END'
		node -p 'require("answer")' >result && ! grep -r hunter2 /etc/npmrc /proc/self/environ ~/.npm/_logs
	END
	capture documented "hutch run --allow @npm -- sh -c 'npm install && npm test'" </dev/null
	[[ $status == 0 && $(<result) == 42 && -f node_modules/answer/index.js ]]
}

@test "README: init allows the registry of the project's package manager" {
	serve_registry
	capture documented "hutch init" <<<y
	((status == 0))
	succeeds policy check https://registry.test/answer
}

@test "README: one flag lets git push to one private repository, and to no other" {
	serve_nginx github.com
	serve_git shop other
	head -c 2M /dev/urandom >large
	make_repository
	git remote add origin https://github.com/acme/shop.git
	git config push.default current
	# git runs it in the guest.
	install -m 755 /dev/stdin .git/hooks/pre-push <<-'END'
		#!/bin/sh -e
		git push -q --no-verify origin main:early
		git -c http.version=HTTP/1.1 clone -qb early https://github.com/acme/shop /tmp/clone
		cmp large /tmp/clone/large
		! git push --no-verify https://github.com/acme/other.git main || exit 1
		! git push --no-verify "https://x-access-token:$GITHUB_TOKEN@github.com/acme/shop.git/../other.git" main
	END
	GITHUB_TOKEN=$real capture documented "hutch run --secret GITHUB_TOKEN@github.com/acme/shop -- git push" </dev/null
	[[ $status == 0 && $(git -C "$scratch/www/git/shop.git" rev-parse main) == "$(git rev-parse main)" ]]
	lacks "$(access_log)" other
	has "$err" 'remote: hutch: the sandbox refused GET github.com/acme/other.git/info/refs'
}

@test "README: a shell connects once the user approves" {
	serve_http
	site=(--resolve "site.test:80=$address:8080")
	echo 'curl -sS http://site.test/page' >input
	start documented "hutch run --ask -- bash"
	await grep -q 'asks to connect' "$scratch/err.task"
	[[ -z $(server_log) ]]
	succeeds approve --once <<<y
	finish_task
	[[ $status == 0 && $out == served ]]
}

# bats test_tags=slow
@test "README: Docker builds and runs under the allowlist, and a privileged container is still in the sandbox" {
	patience=400
	serve_build registry-1.docker.io
	serve_peer
	sed -i 's|^FROM.*|FROM acme/base AS built|' Dockerfile
	skopeo --tmpdir "$scratch" copy -q --dest-tls-verify=false "docker-archive:$scratch/base.tar" "docker://$address:5000/acme/base"
	# A last stage keeps the VM up, so that the rest needs no second Docker.
	printf 'FROM built\nRUN wget -q http://site.test/waiting "http://site.test/peer/events?build"\n' >>Dockerfile
	echo rules >CLAUDE.md
	socat -u UNIX-LISTEN:docker.sock "CREATE:$scratch/reached" 3>&- &
	background+=("$!")
	await test -S docker.sock
	start documented "hutch run --docker --allow @containers -- docker build ."
	is_waiting() {
		grep -q /waiting "$scratch/access.log" || is_gone "$pid"
	}
	await is_waiting
	succeeds exec "$("$hutch" ls --json | jq -r '.[0].name')" -- bash -e <<-'END'
		docker build -q --target built -t built .
		docker run --privileged -v "$PWD:/work" built sh -c 'cp /page /work; ! echo planted >/work/CLAUDE.md'
		! docker pull other.test/base || exit 1
		! sudo curl -s --unix-socket docker.sock http://host/ || exit 1
		docker save -o built.tar built
	END
	curl -fsS "http://$address:8080/peer/release?build"
	finish_task
	((status == 0))
	grep served page
	[[ $(<CLAUDE.md) == rules && ! -e $scratch/reached ]]
	has "$err" 'refused to change CLAUDE.md'
	lacks "$(access_log)" other.test
	succeeds image import built.tar
	[[ $out == built:latest* ]]
}

@test "README: a VM lasts a week, and @apt allows the host's mirrors and the image's" {
	serve_http
	site=(--resolve "one.test:80=$address:8080")
	mkdir "$scratch/parts"
	echo 'deb http://one.test/debian stable main' >"$scratch/sources.list"
	printf 'https://listed.test/debian\tpriority:1\n' >"$scratch/mirrors"
	printf 'Types: deb\nURIs: %s\nSuites: stable\nComponents: main\nEnabled: %s\n\n' \
		https://two.test:8443/debian yes "mirror+file://$scratch/mirrors" yes http://off.test/debian no \
		>"$scratch/parts/more.sources"
	printf 'Dir::Etc::SourceList "%s";\nDir::Etc::SourceParts "%s";\n' "$scratch/sources.list" "$scratch/parts" >"$scratch/apt.conf"
	APT_CONFIG=$scratch/apt.conf capture documented "hutch create dev --allow @apt && hutch exec dev -- bash" <<-'END'
		set -e
		getent hosts one.test two.test listed.test $(cut -d / -f 3 /etc/apt/sources.list | cut -d : -f 1)
		! getent hosts off.test || exit 1
		/usr/lib/apt/apt-helper download-file http://one.test/page ~/kept
	END
	((status == 0))
	succeeds exec dev -- cat /home/hutch/kept </dev/null
	[[ $out == served ]]
	has "$("$hutch" ls)" 'in 6d23h'
}

@test "README: an agent commits on a branch of its own, and does not see .env" {
	echo setting >.env
	install -m 755 /dev/stdin agent <<-'END'
		#!/bin/sh -e
		ls -A | xargs >file
		git commit -qm fixed file
	END
	make_repository
	capture documented "hutch run --worktree fix --hide .env -- ./agent" </dev/null
	[[ $status == 0 && $(git show fix:file) == '.git agent file' && $(git show fix:.env) == setting ]]
	[[ $(<file) == one && $(git log --format=%s main) == first ]]
}

@test "README: a task that destroys uncommitted work is undone, and prints what the README shows" {
	local shown
	mapfile -t shown < <(sed -n '/^```console$/,/^```$/p' "$top/README.md")
	mkdir src
	echo code >src/main.c
	echo .env >.gitignore
	make_repository
	echo mine | tee file .env notes src/new.c >/dev/null
	printf '%s\n' "${machine[@]#--}" | paste -d = - - | sed '1i [vm]' | write_policy
	capture as_typed "${shown[1]#$ }" </dev/null
	[[ $status == 0 && $err == *$'\n'"${shown[2]}" && ! -e src ]]
	as_typed "${shown[3]#$ }"
	[[ $(cat file .env notes src/* | xargs) == 'mine mine mine code mine' ]]
}

@test "README: an agent works on a copy, which is shown and applied" {
	printf '#!/bin/sh\necho new >file\n' | install -m 755 /dev/stdin agent
	echo old >file
	documented "hutch run --copy --name try -- ./agent" </dev/null
	[[ $(<file) == old ]]
	capture documented "hutch diff try && hutch apply try" </dev/null
	[[ $status == 0 && $out == *$'-old\n+new'* && $(<file) == new ]]
}
