#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; the helpers set the variables
load helpers

@test "lent tools are on PATH, at a login too, a policy extends that, and one that cannot run is named" {
	local good=$HOME/opt/good
	mkdir -p "$good/bin" "$HOME/bin" "$HOME/gone"
	cp "$(command -v busybox)" "$good/bin/rev"
	echo 'int gone(void) { return 0; }' | gcc -shared -x c -o "$HOME/gone/libgone.so" -
	echo 'int gone(void); int main(void) { return gone(); }' |
		gcc -x c -o "$HOME/bin/jq" - -L "$HOME/gone" -lgone -Wl,-rpath,"$HOME/gone"
	"$HOME/bin/jq"
	printf '#!/no/where\n' >"$HOME/bin/orphan"
	chmod +x "$HOME/bin/orphan"
	echo 20.19 >.nvmrc
	echo 3.13 >.python-version
	write_policy <<<$'[task]\nenv = PATH=~/own:$PATH:${HOME}/last'
	PATH=$PATH:$HOME/bin script --tool "$good" --tool "$HOME/bin/jq" --tool orphan --tool auto <<-'END'
		echo "$PATH"
		bash -lc 'command -v rev jq; echo abc | rev'
		/usr/bin/node --version | cut -d . -f -2
		/usr/bin/python3 --version | cut -d . -f -2
	END
	[[ $out == "/home/hutch/own:$good/bin:"*:/home/hutch/last:/run/hutch-tools/managers$'\n'* ]]
	# hutch takes the image to have these versions.
	[[ $(sed 1d <<<"$out") == "$good/bin/rev"$'\n/usr/bin/jq\ncba\nv20.19\nPython 3.13' ]]
	lacks "$err" wants
	has "$err" 'jq cannot run in the guest, and is left off PATH: error while loading shared libraries: libgone.so'
	has "$err" 'it needs /no/where, which is not there'
}
