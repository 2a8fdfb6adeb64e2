#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; the helpers set the variables
load ../../e2e/helpers

@test "on eCryptfs and FAT a disk is refused at once, with the fix" {
	local folder
	for folder in /run/{ecryptfs,vfat}/own; do
		XDG_STATE_HOME=$folder fails_with 'without sparse files' --no-snapshot -- true
		has "$err" XDG_STATE_HOME
		XDG_DATA_HOME=$folder refuses 'set XDG_DATA_HOME' create dev "${machine[@]}"
		XDG_STATE_HOME=$folder XDG_CACHE_HOME=$folder capture "$hutch" doctor
		grep -E '^FAILED +scratch disks .*no sparse files.*XDG_STATE_HOME' <<<"$out"
		grep -E '^warning +snapshots .*XDG_CACHE_HOME' <<<"$out"
		(($(du -sm "$folder" | cut -f 1) < 16))
	done
}

@test "a workspace on eCryptfs is changed, undone, applied to, and given a worktree" {
	mkdir /run/ecryptfs/work && cd /run/ecryptfs/work
	head -c 3M /dev/urandom | tee "$scratch/large" >large
	make_repository
	script <<<'ls; echo two >>file; rm large'
	[[ $out == $'file\nlarge' && $err != *cannot* ]]
	succeeds undo
	[[ $(<file) == one ]]
	cmp large "$scratch/large"
	script --copy --name try <<<'cp large second'
	succeeds apply try
	cmp second "$scratch/large"
	script --worktree fix --worktree-copy second <<<'cmp large second'
}

@test "on btrfs a listing ends though files are added meanwhile, and misses none" {
	mkdir -p /run/btrfs/work/many && cd /run/btrfs/work
	touch many/old-{1..300}
	cat >list.pl <<-'END'
		opendir(my $folder, "many") or die;
		while (my $name = readdir $folder) {
			$old++ if $name =~ /^old/;
			die "it does not end\n" if ++$count > 1000;
			open(my $file, ">", "many/new-$count") or die;
		}
		rewinddir $folder;
		print "$old $count ", scalar(() = readdir $folder), "\n";
	END
	script <<<'perl list.pl'
	[[ $out == '300 302 604' ]]
}

@test "on btrfs a long-lived VM's disk is written in place, and its snapshots work" {
	export XDG_DATA_HOME=/run/btrfs/data XDG_STATE_HOME=/run/btrfs/state
	mkdir -p /run/btrfs/cache/hutch
	ln -s "$XDG_CACHE_HOME"/hutch/{kernel,image,agents}-* /run/btrfs/cache/hutch
	export XDG_CACHE_HOME=/run/btrfs/cache
	script <<<true
	script --report report <<<true
	jq -e .from_snapshot report
	rm -r "$XDG_CACHE_HOME/hutch/snapshots"
	create dev
	[[ $(lsattr "$XDG_DATA_HOME/hutch/vms/dev/state/disk") == *C*\ /* ]]
}

@test "on FAT no other spelling of a protected name gets past the guard" {
	mkdir -p /run/vfat/work/.claude && cd /run/vfat/work
	echo old | tee .claude/settings.json CLAUDE.md .mcp.json >plain-but-long.text
	git init -q
	[[ -e CLAUDE~1/settings.json && -e MCP~1.JSO && -e GIT~1/HEAD && -e CLAUDE.md. ]]
	script <<-'END'
		for name in CLAUDE~1/settings.json claude~1/new MCP~1.JSO GIT~1/hooks/pre-commit claude.MD CLAUDE.md. \
			.claude./settings.json AGENTS.md. .git./hooks/pre-push; do
			echo new >"$name" || true
		done
		echo new >plain-but-long.text
	END
	[[ $(cat .claude/* CLAUDE.md .mcp.json plain-but-long.text | xargs) == 'old old old new' ]]
	[[ ! -e AGENTS.md && ! -e .git/hooks/pre-commit && ! -e .git/hooks/pre-push ]]
}
