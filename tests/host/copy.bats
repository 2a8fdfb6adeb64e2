#!/usr/bin/env bats
# shellcheck disable=SC2154 # the helpers set the variables
# For the stand-in, a file in the workspace describes the tree that it sends, or has received.
load helpers

# copy_out TARGET TREE...: the guest sends a folder with that content, to be merged into TARGET.
copy_out() {
	echo "folder top; ${*:2}; end" >"$workspace/tree"
	capture timeout "$patience" "$hutch" cp dev:tree/. "$1" 3>&-
}

@test "cp writes no import, protected or hidden file, though it writes their neighbours" {
	mkdir docs
	echo 'See @docs/rules.md' >CLAUDE.md
	echo kept | tee docs/rules.md Makefile .env >/dev/null
	create dev --protect Makefile --hide .env
	copy_out . 'folder docs; file rules.md new; file other.md new; end; file Makefile new; file .env new' \
		'; file CLAUDE.md new; folder .claude; file settings.json new; end; file plain new'
	((status == 1))
	[[ $(cat docs/rules.md Makefile .env | xargs) == 'kept kept kept' && $(<CLAUDE.md) == See* && ! -e .claude ]]
	[[ $(<docs/other.md) == new && $(<plain) == new ]]
	has "$err" "left out $workspace/docs/rules.md: "
	has "$err" "left out $workspace/Makefile: a --protect rule"
	has "$err" "left out $workspace/.env: it is hidden"
	has "$("$hutch" log dev --denied)" docs/rules.md
	echo 'file x new' >tree
	capture "$hutch" cp dev:tree docs/rules.md 3>&-
	[[ $status == 1 && $(<docs/rules.md) == kept ]]
	succeeds cp dev:tree docs/other.md
}

@test "cp plants no symlink past a rule and no repository, in the workspace or elsewhere" {
	local target
	mkdir "$HOME/elsewhere"
	create dev
	for target in "$workspace" "$HOME/elsewhere"; do
		copy_out "$target" 'folder x; file tasks.json run; end; link .vscode x; link harmless x' \
			'; folder .git; file config x; end; folder sub; file .git gitdir:\x20../bare; end' \
			'; folder bare; file config [core]\x0afsmonitor=touch\x20ran\x0a; folder objects; end' \
			'; folder refs; end; file HEAD ref:\x20refs/heads/main\x0a; end' \
			'; folder late; file HEAD ref:\x20refs/heads/main\x0a; folder objects; end; folder refs; end' \
			'; file config [core]\x0afsmonitor=touch\x20ran\x0a; folder hooks; program post-merge x; end; end'
		((status == 1))
		[[ ! -L $target/.vscode && -L $target/harmless && ! -e $target/.git && ! -e $target/sub/.git ]]
		[[ -z $(git -C "$target/bare" config core.fsmonitor) && -f $target/bare/config ]]
		[[ $(git -C "$target/late" rev-parse --git-dir) == . ]]
		[[ ! -e $target/late/config && ! -e $target/late/hooks/post-merge ]]
	done
}

@test "cp guards the workspace from a folder above it, another project's imports, and hutch's own policy" {
	mkdir -p "$HOME"/{other/docs,notes/docs,.config/hutch} "$HOME/other/.git"
	echo '@docs/rules.md' | tee "$HOME"/{other,notes}/CLAUDE.md >/dev/null
	echo kept >Makefile
	create dev --protect Makefile --unprotect .envrc
	copy_out "$HOME" 'folder project; file Makefile new; file plain new; end; file .envrc new' \
		'; folder .config; folder hutch; file policy.ini [network]; end; file plain new; end'
	[[ $status == 1 && $(<Makefile) == kept && $(<plain) == new && $(<"$HOME/.config/plain") == new ]]
	[[ ! -e $HOME/.config/hutch/policy.ini && ! -e $HOME/.envrc ]]
	for project in other notes; do
		copy_out "$HOME/$project/docs" 'file rules.md new; file plain new'
		[[ $status == 1 && $(ls "$HOME/$project/docs") == plain ]]
	done
	copy_out . 'file .envrc lifted'
	[[ $status == 0 && $(<.envrc) == lifted ]]
}

@test "a guest cannot touch a file that cp is still writing, and one that is cancelled leaves the old" {
	local staged
	mkdir out
	echo old >out/file
	create dev
	echo 'file x; data new; await never' >tree
	"$hutch" cp dev:tree out/file 3>&- &
	pid=$!
	background+=("$pid")
	await compgen -G 'out/.hutch-tmp-*'
	staged=$(echo out/.hutch-tmp-*)
	succeeds exec dev -- "refused rm $staged; refused append $staged x; refused mv out moved; touch out/neighbour" </dev/null
	kill "$pid"
	await test ! -e "$staged"
	[[ $(<out/file) == old ]]
}

@test "cp into a VM keeps that VM's own deny-read and hidden files out" {
	mkdir -p "$HOME"/{flag,file,profile,open}/inner
	echo secret | tee "$HOME"/{flag,file,profile,open}/inner/key .env >/dev/null
	echo public >notes
	printf '[workspace]\ndeny-read = ~/file/inner\n[profile tight]\ndeny-read = ~/profile\n' >"$HOME/extra.ini"
	create dev --deny-read "$HOME/flag" --policy "$HOME/extra.ini" --profile tight --hide .env
	refuses 'no guest may read' cp "$HOME/flag/inner/key" dev:got
	refuses 'no guest may read' cp "$HOME/file" dev:got
	refuses 'no guest may read' cp "$HOME/profile/inner" dev:got
	[[ ! -e got ]]
	capture "$hutch" cp . dev:got 3>&-
	[[ $status == 1 && $(<got) == *public* && $(<got) != *secret* ]]
	has "$err" "left out $workspace/.env: it is hidden"
	succeeds cp "$HOME/open" dev:got
	grep -qx 'data secret.x0a' got
}

@test "cp out works from a read-only VM, and a missing end is named" {
	echo 'file x new' >tree
	create dev --read-only
	succeeds cp dev:tree result
	[[ $(<result) == new ]]
	capture "$hutch" cp dev:tree "$HOME/missing/result" 3>&-
	[[ $status == 1 && $err == *"cannot store $HOME/missing/result: No such file"* ]]
	capture "$hutch" cp "$HOME/missing" dev:x 3>&-
	[[ $status == 1 && $err == *"cannot copy $HOME/missing: No such file"* ]]
}
