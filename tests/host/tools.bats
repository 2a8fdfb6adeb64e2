#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # a shell expands what is quoted; the helpers set the variables
# shellcheck disable=SC2030,SC2031 # each test has its own variables
# The installations here have the managers' layouts, with scripts for programs. tests/projects has real ones.
load helpers
load ../e2e/administer

# put_program PATH [OUTPUT]
put_program() {
	mkdir -p "$(dirname "$1")"
	printf '#!/bin/sh\necho "%s"\n' "${2-}" >"$1"
	chmod +x "$1"
}

# put_node ROOT VERSION
put_node() {
	put_program "$1/bin/node" "v$2"
	mkdir -p "$1/include/node"
}

# lends PATHS [OPTION...]: those, with ~ for the home folder, and no others.
lends() {
	task "${@:2}" -- true </dev/null
	[[ $status == 0 && $(sed -n 's/^hutch: lending \(.*\), read-only$/\1/p' <<<"${err//"$HOME"/'~'}") == "$1" ]]
}

# shellcheck disable=SC2088 # lends puts the tilde there
@test "auto lends the versions that each kind of file names, as people type them" {
	local file version text
	for version in 18.20.4 22.1.0 22.11.0; do
		put_node "$HOME/.nvm/versions/node/v$version" "$version"
	done
	put_program "$HOME/bin/node" v20.0.0
	PATH=$HOME/bin:$PATH
	put_node "$HOME/.local/share/mise/installs/node/24.2.0" 24.2.0
	put_node "$HOME/.asdf/installs/nodejs/16.20.2" 16.20.2
	while IFS='|' read -r file version text; do
		printf '%b' "$text" >"$file"
		task --tool auto -- true </dev/null
		has "$err" "$version, read-only"
		rm "$file"
	done <<-'END'
		.nvmrc|v22.11.0|22
		.nvmrc|v22.1.0|\xef\xbb\xbf# ours\r\n v22.1.0 # pinned\r\n
		.nvmrc|v18.20.4|lts/Hydrogen\n
		.node-version|node/24.2.0|24.2
		.tool-versions|nodejs/16.20.2|# tools\nnodejs\t16.20.2 system\n
		mise.toml|node/24.2.0|[env]\nnode = "18"\n[tools]\nnode = ["24", "22"]\n
		.mise.toml|v18.20.4|tools.node = { version = '18' }
		package.json|v22.1.0|{"volta": {"node": "22.1.0"}, "engines": {"node": "18"}}
		package.json|v22.11.0|{"engines": {"node": ">=21 <23"}}
	END
	echo 22.5.0 >.nvmrc
	lends '~/.nvm/versions/node/v22.11.0' --tool auto
	has "$err" '.nvmrc wants node 22.5.0, which is not installed, so the nearest is lent'
	lends '~/.nvm/versions/node/v18.20.4' --tool auto --tool node@18
	echo 14 >.nvmrc
	lends '' --tool auto
	has "$err" "so the task has the image's 20"
	echo 22 | iconv -t UTF-16 >.nvmrc
	lends '' --tool auto
	has "$err" '.nvmrc: it has NUL bytes'
	echo 18 >.nvmrc
	make_repository
	mkdir part
	lends '~/.nvm/versions/node/v18.20.4' --tool node -w part
	lends ''
	fails_with 'that version is not installed; there is v18.20.4' --tool node@12 -- true
}

# shellcheck disable=SC2088 # lends puts the tilde there
@test "auto finds the toolchains of rustup, pyenv, uv, SDKMAN and Go" {
	local rust=$HOME/.rustup/toolchains
	put_program "$rust/stable-x86_64-unknown-linux-gnu/bin/rustc" 'rustc 1.90.0 (1159e78c4 2025-09-14)'
	put_program "$rust/nightly-x86_64-unknown-linux-gnu/bin/rustc" 'rustc 1.92.0-nightly'
	mkdir -p "$rust"/{stable,nightly}-x86_64-unknown-linux-gnu/lib/rustlib
	put_program "$HOME/.pyenv/versions/3.1.4/bin/python3"
	put_program "$HOME/.local/share/uv/python/cpython-3.12.7-linux-x86_64-gnu/bin/python3"
	mkdir -p "$HOME"/.pyenv/versions/3.1.4/lib/python3.1 "$HOME"/.local/share/uv/python/cpython-3.12.7-linux-x86_64-gnu/lib/python3.12
	put_program "$HOME/.sdkman/candidates/java/8.0.392-tem/bin/java"
	put_program "$HOME/sdk/go1.99.1/bin/go"
	mkdir -p "$HOME/sdk/go1.99.1/pkg/tool" "$HOME/.sdkman/candidates/java/8.0.392-tem/jre/lib"
	touch "$HOME/.sdkman/candidates/java/8.0.392-tem/jre/lib/rt.jar"
	printf '[toolchain]\nchannel = "1.90"\n' >rust-toolchain.toml
	echo 3.12 >.python-version
	echo 1.8 >.java-version
	printf 'module shop\n\ngo 1.98 // at least\n' >go.mod
	lends '~/sdk/go1.99.1, ~/.rustup/toolchains/stable-x86_64-unknown-linux-gnu, ~/.local/share/uv/python/cpython-3.12.7-linux-x86_64-gnu, ~/.sdkman/candidates/java/8.0.392-tem' --tool auto
	put_program "$HOME/.local/share/mise/installs/ripgrep/14.1.1/ripgrep-14.1.1-musl/rg"
	mkdir -p "$HOME/.asdf/installs/hollow/1.0.0" part
	printf 'ripgrep 14\nhollow 1.0.0\n' >part/.tool-versions
	lends '~/.local/share/mise/installs/ripgrep/14.1.1/ripgrep-14.1.1-musl' --tool auto -w part
	has "$err" 'wants hollow 1.0.0, which is not installed'
	lends '~/.pyenv/versions/3.1.4, ~/.rustup/toolchains/nightly-x86_64-unknown-linux-gnu' --tool python@3.1,cargo@nightly
}

# shellcheck disable=SC2088 # lends puts the tilde there
@test "a name is followed through symlinks and shims to its root, or else is lent alone" {
	put_node "$HOME/opt/node" 22.0.0
	put_program "$HOME/opt/python/bin/python3"
	put_program "$HOME/opt/rust/bin/rustc"
	put_program "$HOME/opt/env/bin/samtools"
	mkdir -p "$HOME"/opt/{python/lib/python3.12,rust/lib/rustlib,env/conda-meta} "$HOME"/{.local/{bin,lib/python3.11},.pyenv/shims,.cargo/bin}
	ln -s ../../opt/node/bin/node "$HOME/.local/bin"
	put_program "$HOME/.local/bin/uv"
	put_program "$HOME/.local/bin/deploy" secret
	put_program "$HOME/.pyenv/bin/pyenv" "$HOME/opt/python/bin/\$2"
	put_program "$HOME/.pyenv/shims/python3" 'exec pyenv'
	put_program "$HOME/.cargo/bin/rustup" "$HOME/opt/rust/bin/\$2"
	ln "$HOME"/.cargo/bin/{rustup,rustc}
	PATH=$HOME/.local/bin:$HOME/.pyenv/shims:$HOME/.cargo/bin:$HOME/opt/env/bin:$PATH
	lends '~/opt/node, ~/opt/python, ~/opt/rust, ~/opt/env, ~/.local/bin/uv' --tool node,python,rust,samtools,uv
	script --tool uv <<-END
		read /run/hutch-lent/uv/bin/uv
		refused read $HOME/.local/bin/deploy
	END
	echo 'deploy latest' >.tool-versions
	lends '' --tool auto
	lends '~/.local/bin/deploy' --tool deploy
	fails_with 'neither on PATH nor with a version manager' --tool nothing -- true
	PATH=${PATH#*.cargo/bin:} fails_with "has no folder of its own" --tool python -- true
}

@test "a lent folder is read-only, without its credentials, and is never the home folder" {
	local root=$HOME/opt/node folder
	put_node "$root" 22.0.0
	mkdir -p "$root"/{etc,lib/tool} "$HOME"/{.ssh,.local/bin,.nvm}
	echo token | tee "$root"/{etc/npmrc,lib/tool/.npmrc,credentials.toml} "$root/etc/plain" "$HOME/.ssh/key"
	ln -s "$HOME/.ssh/key" "$root/key"
	script --tool "$root/bin" <<-END
		list $root/etc
		refused read $root/etc/npmrc
		refused read $root/lib/tool/.npmrc
		refused read $root/credentials.toml
		refused read $root/key
		refused write $root/bin/node planted
	END
	[[ $out == plain$'\n'* && $(<"$root/bin/node") != *planted* ]]
	script --read "$root" <<<"read $root/etc/npmrc"
	put_program "$HOME/bin/tool"
	for folder in "$HOME" "$HOME/.local" "$scratch"; do
		fails_with 'it is the home folder, or holds much of it' --tool "$folder" -- true
	done
	fails_with 'it belongs to the system' --tool /usr/local -- true
	fails_with 'there is no program in it' --tool "$HOME/.ssh" -- true
	fails_with 'No such file' --tool ~/missing -- true
	fails_with 'deny-read' --tool "$root" --deny-read "$root/etc" -- true
	fails_with 'write auto, NAME' --tool 'node 22' -- true
	administer <<<$'[limits]\nforbid = read'
	fails_with 'the administrator forbids read' --tool "$root" -- true
}

@test "nothing that a task can write is run or lent as a tool, and a repository's policy lends none" {
	put_node "$workspace/.nvm/versions/node/v22.0.0" 22.0.0
	put_program bin/node "\$(touch $scratch/ran)"
	put_node "$HOME/private" 22.0.0
	ln -s "$HOME/private" link
	echo 22 >.nvmrc
	printf '[vm]\ntool = %s\n' "$HOME/private" >.hutch.ini
	NVM_DIR=$workspace/.nvm PATH=$workspace/bin:$workspace/link/bin:$PATH task --tool auto -- true </dev/null
	[[ $status == 0 && ! -e $scratch/ran ]]
	lacks "$err" "lending $HOME"
	has "$err" "ignored 'tool'"
	fails_with 'leads out of the workspace' --tool ./link -- true
	lends '' --tool ./bin
}

@test "a tool's folder in a policy starts at that file, and a long-lived VM keeps the one it was given" {
	put_node "$HOME/.config/tools/node" 22.0.0
	write_policy <<<$'[vm]\ntool = ../tools/node'
	script <<<"read $HOME/.config/tools/node/bin/node"
	write_policy </dev/null
	create dev --tool ../.config/tools/node
	cd /
	succeeds exec dev -- "read $HOME/.config/tools/node/bin/node"
}
