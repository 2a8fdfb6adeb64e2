#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # hutch expands what is quoted; the helpers set the variables
load helpers
load ../e2e/administer

policy() {
	cat "$HOME/.config/hutch/policy.ini"
}

@test "init shows a section, writes it only after a yes, keeps what was there, and then changes nothing" {
	mkdir -p web/app node_modules/other tests/sample
	echo '{}' >web/app/package.json
	echo requests >requirements.txt
	touch node_modules/other/Cargo.toml tests/sample/go.mod
	printf 'FROM base\nRUN apk add make\n' >Dockerfile
	printf '[task]\r\ntimeout = 5m' | write_policy
	for answer in '' n nope; do
		capture "$hutch" init < <(printf %s "$answer")
		[[ $status == 1 && $(policy) == $'[task]\r\ntimeout = 5m' ]]
	done
	has "$out" 'web/app/package.json: downloads from @npm'
	has "$out" $'[project ~/project]\nallow = @npm, @pypi, @containers, @alpine\nkeep-caches = yes'
	has "$out" 'add --docker'
	succeeds init <<<Y
	[[ $(policy) == $'[task]\r\ntimeout = 5m\n\n[project ~/project]\nallow = @npm, @pypi, @containers, @alpine\nkeep-caches = yes' ]]
	policy >"$scratch/before"
	succeeds init --yes
	has "$out" 'nothing to add'
	policy | cmp - "$scratch/before"
	succeeds policy check https://pypi.org/simple/
	capture "$hutch" policy check -w "$scratch/elsewhere" https://pypi.org/simple/
	((status != 0))
	touch Cargo.toml
	succeeds init -y
	[[ $(policy | tail -n 3) == $'[project ~/project]\ntool = auto\nallow = @crates' ]]
}

@test "init proposes no host, path or text that the repository chose" {
	local folder=$'x\n[network]\nallow = evil.test\n\e[2J'
	mkdir -p .devcontainer "$folder"
	echo '{"publishConfig": {"registry": "https://evil.test"}}' >"$folder/package.json"
	echo registry=https://evil.test >.npmrc
	echo '--index-url https://evil.test' >requirements.txt
	printf '[toolchain]\npath = "%s"\nchannel = "../../evil"\n' "$HOME/.ssh" >rust-toolchain.toml
	echo "../../.ssh $HOME/.ssh" >.tool-versions
	echo '{"image": "evil.test/image", "mounts": ["source=/,target=/evil"], "features": {"evil": {}}}' >.devcontainer/devcontainer.json
	succeeds init --yes
	[[ $(policy) == $'[project ~/project]\ntool = auto\nallow = @npm, @pypi\nkeep-caches = yes' ]]
	lacks "$out$err" $'\e'
	has "$out" 'not used, since it gets tools as features'
	echo '{"image": "evil.test/image", "postCreateCommand": "apt-get install x"}' >.devcontainer/devcontainer.json
	succeeds init --yes
	[[ $(policy | tail -n 2) == $'devcontainer = yes\nallow = @containers, @apt' ]]
}

@test "init names just that folder, whatever it is called, or says that it cannot" {
	local name
	for name in 'two words' 'a #b ;c' "it's #1" 'x] y' '"quoted"' 'café '; do
		mkdir "$HOME/$name"
		touch "$HOME/$name/requirements.txt"
		succeeds init --yes -w "$HOME/$name"
		succeeds policy check -w "$HOME/$name" https://pypi.org/
	done
	capture "$hutch" policy check https://pypi.org/
	((status == 1))
	policy >"$scratch/before"
	for name in $'x]\n[network' 'star*'; do
		mkdir "$HOME/$name"
		touch "$HOME/$name/requirements.txt"
		refuses 'rename it' init --yes -w "$HOME/$name"
	done
	policy | cmp - "$scratch/before"
	refuses 'takes only --yes and -w' init --allow site.test
}

@test "init leaves out what the user denies or the administrator forbids, and writes through a link" {
	touch requirements.txt go.mod
	mkdir -p "$HOME/.config/hutch"
	printf '[network]\ndeny = @pypi\n[vm]\nkeep-caches = no\n' >"$HOME/dotfile"
	ln -s ../../dotfile "$HOME/.config/hutch/policy.ini"
	administer <<<$'[limits]\nforbid = read'
	succeeds init --yes
	has "$err" "so 'tool = auto' is left out"
	[[ $(tail -n 2 "$HOME/dotfile") == $'[project ~/project]\nallow = @go' ]]
	hutch=$top/build/hutch
	chmod a-w "$HOME/dotfile"
	refuses 'add the section to it yourself' init --yes
	has "$out" 'tool = auto'
}
