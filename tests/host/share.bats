#!/usr/bin/env bats
# shellcheck disable=SC2154 # the helpers set the variables
# Extended attributes and long paths, through diff, undo and apply.
load helpers

# tag PATH NAME VALUE
tag() {
	python3 -c 'import os, sys; os.setxattr(sys.argv[1], "user." + sys.argv[2], sys.argv[3].encode())' "$@"
}

# Each attribute in this folder as PATH:NAME=VALUE.
tags() {
	python3 -c 'import glob, os
print(*(f"{path}:{name[5:]}={os.getxattr(path, name).decode()}" for path in sorted(glob.glob("**", recursive=True))
    for name in sorted(os.listxattr(path)) if name.startswith("user.")))'
}

make_tagged_files() {
	local name
	mkdir folder moved
	for name in changed removed deleted edited saved moved/file; do
		echo old >"$name"
	done
	for name in * moved/file; do
		tag "$name" a old
	done
	echo old >plain
	before=$(tags)
	changes='xattr changed user.a new; xattr removed user.a; rm deleted; write edited new; xattr plain user.b new
		write draft old; mv draft saved; mv moved there; xattr folder user.a new; touch added; xattr added user.b new'
	after='added:b=new changed:a=new edited:a=old folder:a=new plain:b=new there:a=old there/file:a=old'
}

@test "diff names a change of extended attributes, and undo puts them back, with a deleted file too" {
	make_tagged_files
	script <<<"$changes; refused xattr plain user.com.dropbox.ignored 1"
	[[ $(tags) == "$after" ]]
	has "$err" 'refused to change plain: programs on the host obey its attribute user.com.dropbox.ignored'
	succeeds diff
	[[ $(sed -n 's/^# changed the extended attributes of //p' <<<"$out" | xargs) == 'changed folder plain removed saved' ]]
	succeeds undo
	[[ $(tags) == "$before" ]]
	succeeds undo "$("$hutch" log --list | awk '/\(point, / { name = $1 } END { print name }')"
	[[ $(tags) == "$after" ]]
}

@test "undo leaves extended attributes that have changed since, unless it is forced" {
	mkdir folder
	touch file
	script <<<'xattr folder user.a task; xattr file user.a task'
	sleep 0.02
	tag folder a mine
	tag file a mine
	capture "$hutch" undo
	((status == 1))
	[[ $(tags) == 'file:a=mine folder:a=mine' ]]
	succeeds undo --force
	[[ -z $(tags) ]]
}

@test "apply brings the task's extended attributes, keeps the user's, and finds a conflict between them" {
	make_tagged_files
	script --copy --name try <<<"$changes"
	[[ $(tags) == "$before" ]]
	tag edited a mine
	tag changed a mine
	capture "$hutch" apply try
	((status == 1))
	[[ $(grep -o 'conflict in [a-z]*' <<<"$err") == 'conflict in changed' ]]
	tag changed a old
	succeeds apply try
	[[ $(tags) == "${after/edited:a=old/edited:a=mine}" ]]
}

@test "a path beyond PATH_MAX is written, shown, undone, copied, applied and discarded" {
	local path=top steps='mkdir top'
	while ((${#path} < 5000)); do
		path+=/$(printf '%0250d' 0)
		steps+="; mkdir $path"
	done
	content() {
		find . -name file -execdir cat {} \;
	}
	script <<<"$steps; fill $path/large 100000; write $path/file one; symlink /etc $path/link"
	has "$err" 'its path is too long'
	script <<<"write $path/file two; rm $path/large; mv top moved"
	succeeds diff
	has "$out" '+two'
	succeeds undo
	[[ $(content) == one && $(find top -name large -printf %s) == 100000 ]]
	script --copy --name try <<<"append $path/file three"
	succeeds apply try
	[[ $(content) == $'one\nthree' ]]
	succeeds discard try
	[[ -z $(find "$HOME/.local/share" -name top) ]]
}
