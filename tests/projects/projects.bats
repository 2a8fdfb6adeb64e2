#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; the helpers set the variables
# shellcheck disable=SC2030,SC2031 # each test has its own variables
# Each project passes its own tests in a fresh clone, after hutch init and with no option but for a mirror.
load ../e2e/helpers
load ../e2e/servers
load mirrors
# shellcheck disable=SC2034 # the helpers use it
patience=2400
toolchains=$(echo "$XDG_CACHE_HOME"/hutch/toolchains-*)
mirror=()

# clone SAMPLE
clone() {
	# shellcheck source=/dev/null
	. "$top/network/environment"
	printf '[vm]\nengine = %s\nboot-timeout = 5m\n' "$ENGINE" | write_policy
	cp -r "$top/tests/projects/samples/$1" "$scratch/origin"
	(cd "$scratch/origin" && make_repository)
	git clone -q "$scratch/origin" .
}

# passes COMMAND: nothing is blocked on the way, and no tracked file changes.
passes() {
	succeeds init --yes
	succeeds run "${mirror[@]}" -- sh -c "$1" </dev/null
	lacks "$err" 'hutch: blocked'
	lacks "$err" 'hutch: refused'
	git diff --exit-code
}

# put_toolchain NAME FOLDER: where a version manager would keep it.
put_toolchain() {
	mkdir -p "${2%/*}"
	cp -a "$toolchains/$1" "$2"
}

@test "npm, on the Node.js that .nvmrc names" {
	clone npm
	put_toolchain nodejs "$HOME/.nvm/versions/node/$("$toolchains/nodejs/bin/node" --version)"
	passes 'npm ci && npm test'
	grep -E '^\S+ pass 1$' "$scratch/out"
}

@test "pnpm, with a workspace of two packages" {
	clone pnpm
	passes 'pnpm install --frozen-lockfile && pnpm test'
	has "$out" 'pass 1'
	[[ -z $(find . -name '*pnpm-store*') ]]
}

@test "Yarn 4" {
	clone yarn
	passes 'yarn install --immutable && yarn test'
	has "$out" 'pass 1'
}

@test "Bun" {
	clone bun
	passes 'bun install --frozen-lockfile && bun test'
	has "$err" '1 pass'
}

@test "Python, with an extension in C" {
	clone python
	mirror_pypi
	passes 'python -m venv .venv && .venv/bin/pip install . && .venv/bin/python -m unittest'
	has "$err" 'Ran 1 test'
	has "$(server_log)" .whl
}

@test "Go, from the host's toolchain, and then from the kept caches" {
	clone go
	put_toolchain go/go "$HOME/sdk/go1.26"
	mirror_go
	passes 'go test ./...'
	[[ $out == ok*example.test/shop* ]]
	has "$err" "lending $HOME/sdk/go1.26"
	mirror=()
	passes 'go test ./...'
	lacks "$err" downloading
}

@test "Rust, from the host's toolchain" {
	clone rust
	put_toolchain rust "$HOME/miniforge/envs/rust"
	PATH=$HOME/miniforge/envs/rust/bin:$PATH
	mirror_crates
	passes 'cargo test --lib'
	has "$out" '1 passed'
	has "$err" 'Downloaded greeting'
}

@test "CMake" {
	clone cmake
	passes 'cmake -B build && cmake --build build && ctest --test-dir build'
	has "$out" '100% tests passed'
}

@test "a devcontainer, whose image is made once" {
	clone devcontainer
	make_root make
	mirror_docker_hub
	passes 'make test'
	has "$out" passed
	has "$err" 'ignoring initializeCommand, mounts, runArgs'
	mirror=()
	passes 'make test'
	[[ $out == *passed && $(<created) == once && ! -e initialized ]]
	create dev
	succeeds exec dev -- make test
}

@test "a devcontainer that names an image gets it only under the task's rules" {
	clone devcontainer
	echo '{"image": "acme/base"}' >.devcontainer/devcontainer.json
	git commit -qam image
	make_root
	mirror_docker_hub
	refuses 'blocked registry-1.docker.io' run --devcontainer --allow @pypi "${mirror[@]}" -- true
	passes 'echo $FROM_IMAGE'
	[[ $out == yes ]]
}

@test "headless Chromium, against a dev server" {
	clone chromium
	passes 'npm install && npm test'
	grep -E '^\S+ pass 1$' "$scratch/out"
}
