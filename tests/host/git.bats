#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2088,SC2154 # git expands what is quoted; the helpers set the variables
# What the guest's git is given of the user's own, and repositories with LFS or borrowed objects.
load helpers
load ../e2e/lfs

# given [OPTION...]: sets $given to the settings of the guest's git, as git reads them.
given() {
	script "$@" <<<'read /etc/gitconfig'
	given=$(git config --file - --list <<<"$out")
}

@test "inert settings and aliases reach the guest, and nothing that could hold a secret" {
	cat >"$HOME/.gitconfig" <<-'END'
		[user]
		name = "Two\nLines \"\\"
		signingKey = private
		[core]
		quotePath
		editor = private
		[pull]
		rebase = merges
		[color "diff"]
		meta = blue bold
		[filter "a \"b\".c"]
		required = true
		clean = private
		[credential]
		helper = private
		[http]
		extraHeader = private
		[url "https://private@example.test/"]
		insteadOf = gh:
		[pretty]
		link = https://private.test/%H
		[alias]
		new = switch -c
		lg = log --graph --pretty=format:'%h / %s%C(auto)%d' --abbrev-commit
		up = push -u origin HEAD:main
		shell = " !echo private"
		header = -c http.extraHeader=private fetch
		url = push https://private@example.test/a
		path = diff --output=/home/private
		exec = rebase -x private
		each = submodule foreach private
		set = config github.key private
		long = push -o ghp_private0123456789abcdef
	END
	GIT_AUTHOR_NAME=Author given
	lacks "$given" private
	for line in author.name=Author $'user.name=Two\nLines "\\' core.quotepath=true pull.rebase=merges 'color.diff.meta=blue bold' \
		'filter.a "b".c.required=true' 'alias.new=switch -c' 'alias.lg=log --graph' 'alias.up=push' 'alias.shell=!echo '\''hutch: '; do
		has "$given" "$line"
	done
}

@test "the ignore and attributes files reach the guest from where git finds them" {
	mkdir -p "$HOME"/{.config,xdg}/git
	echo usual | tee "$HOME/.config/git/attributes" >"$HOME/.config/git/ignore"
	echo moved >"$HOME/xdg/git/ignore"
	echo named >"$HOME/named"
	script <<<'read /etc/git/ignore; read /etc/git/attributes'
	[[ $out == $'usual\nusual' ]]
	XDG_CONFIG_HOME=$HOME/xdg script <<<'read /etc/git/ignore'
	[[ $out == moved ]]
	git config --file "$HOME/other" core.excludesFile '~/named'
	GIT_CONFIG_GLOBAL=../other script <<<'read /etc/git/ignore'
	[[ $out == named ]]
	git config --global core.excludesFile .ignore
	git config --global core.attributesFile ''
	given
	has "$given" core.excludesfile=.ignore
	lacks "$given" attributesfile
}

@test "an include holds in the guest exactly where it does on the host" {
	local condition number=0
	make_repository
	git switch -qc fix/one
	git remote add origin git@example.test:acme/shop.git
	git worktree add -q "$HOME/linked" main
	ln -s project "$HOME/alias"
	for condition in gitdir:{'~/project/','~/project','~/Project/',./project/.git,project/,'pro*/.git',/,'~/other/','**'} \
		'gitdir/i:~/PROJECT/' onbranch:{fix/,fix,'fix/o*',main,fix/one/,'**'} \
		hasconfig:remote.\*.url:{'git@example.test:acme/**','git@example.test:*','*:other/**'} unknown:x; do
		git config --global "includeIf.$condition.path" "parts/$((++number))"
		mkdir -p "$HOME/parts"
		printf '[include]\npath = %s.inner\n' "$number" >"$HOME/parts/$number"
		printf '[alias]\nn%s = status\n' "$number" >"$HOME/parts/$number.inner"
	done
	for folder in "$workspace" "$HOME/linked"; do
		given -w "$folder"
		diff <(grep ^alias <<<"$given") <(git -C "$folder" config --list | grep ^alias)
	done
	git config --global 'includeIf.gitdir:~/alias/.path' parts/2
	given
	has "$given" alias.n2=
	git config --file "$HOME/parts/2" include.path 2
	given
	has "$err" 'there are too many includes'
}

@test "no setting or file comes from where a task writes, or from under a deny-read" {
	mkdir -p "$HOME"/{.config/git,notes}
	echo private >"$HOME/notes/ignore"
	printf '[user]\nname = Me\n[core]\nexcludesFile = ~/notes/ignore\nhooksPath = .mine\n' >settings
	cp settings "$HOME/notes"
	git init -q
	git config --global include.path "$workspace/settings"
	given
	has "$err" "goes without $workspace/settings: a task could rewrite it"
	has "$given" user.name=Me
	lacks "$given" excludesfile
	script <<<'refused mkdir .mine'

	git config --global include.path notes/settings
	script <<<'read /etc/git/ignore'
	[[ $out == private ]]
	for denied in notes/settings notes/ignore .gitconfig; do
		given --deny-read "$HOME/$denied"
		has "$err" "goes without $HOME/$denied: a deny-read"
		lacks "$given" excludesfile
	done

	git config --global --unset include.path
	ln -s "$HOME/notes/ignore" link
	ln -s "$workspace/link" "$HOME/.config/git/ignore"
	mkfifo "$HOME/.config/git/attributes"
	given
	has "$err" 'git/ignore: a task could rewrite it'
	has "$err" 'git/attributes: it is not a readable plain file'
	lacks "$given" file=
}

@test "hooks that another branch would turn on are protected" {
	make_repository
	script <<<'mkdir .later; rmdir .later'
	git config --file "$HOME/release" core.hooksPath .later
	git config --global includeIf.onbranch:release.path release
	script <<<'refused mkdir .later'
}

@test "hutch says that commits are unsigned where the host would sign them" {
	make_repository
	git config --global commit.gpgSign true
	given
	has "$err" 'commits and tags are unsigned'
	lacks "$given" gpgsign
	git config commit.gpgSign no
	given
	lacks "$err" unsigned
	git config tag.gpgSign yes
	given
	has "$err" unsigned
}

@test "hutch says that the default image's git is too old for relative worktrees" {
	make_repository
	given
	lacks "$err" 2.48
	printf '[extensions]\nrelativeWorktrees = true\n' >>.git/config
	given
	has "$err" 'needs git 2.48'
}

# The workspace borrows from $HOME/middle, by a relative path, and that from $HOME/first.
make_borrower() {
	mkdir "$HOME/first"
	(cd "$HOME/first" && make_repository)
	git clone -q --shared "$HOME/first" "$HOME/middle"
	git clone -q --shared "$HOME/middle" .
	printf '# a comment\n../../../middle/.git/objects\n' >.git/objects/info/alternates
	reads=(--read "$HOME/middle/.git/objects" --read "$HOME/first/.git/objects")
}

@test "borrowed objects are shared only by --read, which hutch spells out" {
	make_borrower
	script <<<"refused list $HOME/first/.git/objects"
	has "$err" "add: ${reads[*]}"
	script --read "$HOME/middle" <<<true
	has "$err" "add: ${reads[*]:2}"
	fails_with "add: ${reads[*]}" --worktree task -- true
	script "${reads[@]}" --worktree task <<<"read file; list $HOME/first/.git/objects/info"
	[[ $out == one ]]
	lacks "$err" borrows
	lacks "$err" 'could not'

	mkdir -p "$HOME/.ssh" fake/objects/info
	echo "$HOME/.ssh" >.git/objects/info/alternates
	script <<<true
	has "$err" "$HOME/.ssh, which is not a repository's"
	lacks "$err" --read
	echo private | tee fake/HEAD >"$HOME/.ssh/key"
	ln -s "$HOME/.ssh/key" fake/objects/info/alternates
	echo ../../fake/objects >.git/objects/info/alternates
	script <<<true
	lacks "$err" private
}

@test "a worktree has the content of LFS files, and only a change to one is work" {
	echo content >"it's here.bin"
	echo lost >gone.bin
	touch empty.bin
	make_lfs_repository
	rm "$(lfs_object gone.bin)"
	touch ./*.bin
	script --worktree task <<<"read it's\x20here.bin; read gone.bin; write it's\x20here.bin content"
	[[ $out == $'content\nversion https://git-lfs'* && ! -e $workspace.worktrees ]]
	lacks "$err" uncommitted
	script --worktree task <<<"write it's\x20here.bin changed"
	has "$err" 'holds uncommitted work'
	git lfs install --local
	script --worktree other <<<"read it's\x20here.bin"
	[[ $out == 'version https://git-lfs'* ]]
}

@test "an undo keeps the LFS objects that later work may need" {
	local object
	echo old >old.bin
	make_lfs_repository
	echo new >"$scratch/new"
	object=$(lfs_object "$scratch/new")
	script <<<"mkdir ${object%/*/*}; mkdir ${object%/*}; write $object new"
	succeeds undo
	[[ ! -e $object ]]
	script <<<"mkdir ${object%/*/*}; mkdir ${object%/*}; write $object new"
	cp "$scratch/new" later.bin
	git add later.bin && git commit -qm later
	succeeds undo
	[[ $(<"$object") == new ]]
}
