#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; helpers.bash sets the variables
load helpers

@test "--protect and --hide hold against root, and a hidden file that git tracks is pointed out" {
	mkdir keys
	echo tracked-secret | tee keys/server.pem >Makefile
	make_repository
	echo secret >.env
	script --protect "$PWD/Makefile" --hide '.env, keys/*.pem' <<-'END'
		ls -A . keys | xargs
		for action in 'cat .env' 'cat keys/server.pem' 'mv keys moved' 'mv .env x' 'echo x >.ENV' 'echo x >>Makefile'; do
			refused sudo sh -c "$action" 2>/dev/null
		done
		echo fine >keys/other
	END
	[[ $out == '.: .git Makefile file keys keys:' ]]
	has "$err" 'keys/server.pem is hidden, but git tracks it'
	has "$err" 'refused to change Makefile: a --protect rule covers it'
	[[ $(cat .env keys/* Makefile) == $'secret\nfine\ntracked-secret\ntracked-secret' ]]
}

# bats test_tags=core
@test "--read shares a file or a folder, read-only, and not its siblings" {
	mkdir -p "$HOME/reference" "$HOME/notes"
	echo manual >"$HOME/reference/manual"
	echo wanted >"$HOME/notes/wanted"
	echo sibling >"$HOME/notes/sibling"
	script --read "$HOME/reference" --read ../notes/wanted <<-'END'
		cat ../reference/manual ../notes/*
		refused sudo sh -c 'echo x >>../notes/wanted'
		refused sudo touch ../reference/new
	END
	[[ $out == $'manual\nwanted' && $(<"$HOME/notes/wanted") == wanted && ! -e $HOME/reference/new ]]
	ln -s "$HOME/notes" planted
	fails_with 'goes through it' --read planted -- true
	fails_with 'No such file' --read "$HOME/missing" -- true
	fails_with "guest's own system" --read /usr -- true
	fails_with 'never writable' --unprotect CLAUDE.md -- true
}

@test "--write and --dotfile put their files in place, and spare uncommitted work beside the workspace" {
	mkdir -p app shared rest "$HOME"/{lib,dotfiles/tool,.config}
	touch app/a shared/b rest/c
	(cd "$HOME/lib" && make_repository)
	make_repository
	echo uncommitted >shared/b
	ln -s lib "$HOME/alias"
	echo mine | tee "$HOME"/dotfiles/{bashrc,tool/settings}
	ln -s dotfiles/bashrc "$HOME/.bashrc"
	ln -s ../dotfiles/tool "$HOME/.config/tool"
	script -w app --write shared --write ../alias --dotfile .bashrc --dotfile "$HOME/.config/tool" <<-'END'
		cat ~/.bashrc ~/.config/tool/settings ../rest/c
		refused sudo sh -c 'echo x >>/home/hutch/.bashrc'
		touch ~/.config/other
		echo more >>../shared/b
		cd ../../alias
		echo two >file
		git commit -qam second
		refused sudo touch CLAUDE.md ../lib/.git/hooks/pre-commit
	END
	[[ $out == $'mine\nmine' && $(<"$HOME/.bashrc") == mine && $(<shared/b) == $'uncommitted\nmore' ]]
	[[ $(git -C ../lib log -1 --format=%s) == second && ! -e ../lib/CLAUDE.md && ! -e ../lib/.git/hooks/pre-commit ]]
	succeeds diff -w app
	has "$out" '+++ b/shared/b'
	has "$out" '+++ b/../lib/file'
	succeeds undo -w app
	[[ $(git -C ../lib log -1 --format=%s) == first && $(<../lib/file) == one && $(<shared/b) == uncommitted ]]
}

@test "what agent configuration points to is protected too" {
	mkdir -p .claude docs scripts
	ln -s docs/rules.md AGENTS.md
	echo 'See @style.md.' >docs/rules.md
	echo kept | tee docs/style.md scripts/check.sh >scripts/other.sh
	echo '{"hooks": {"Stop": [{"command": "\"$CLAUDE_PROJECT_DIR\"/scripts/check.sh"}]}}' >.claude/settings.json
	script <<-'END'
		for file in docs/rules.md docs/style.md scripts/check.sh; do
			refused sudo sh -c "echo x >$file"
		done
		echo changed >scripts/other.sh
	END
	[[ $(cat docs/style.md scripts/*) == $'kept\nkept\nchanged' ]]
	has "$err" 'refused to change scripts/check.sh: configuration points to it (.claude/settings.json:1)'
}

# bats test_tags=rig
@test "a pointer through an outer symlink holds, a new import holds for an open file, and a branch may be named CLAUDE.md" {
	echo old | tee check >notes.md
	make_repository
	ln -s "$PWD" "$scratch/link"
	ln -s "$scratch/link/check" .git/hooks/pre-push
	start_task -- bash -ec '
		git switch -qc fix/CLAUDE.md
		git commit -q --allow-empty -m second
		git tag -m tag v1/mise.toml
		git pack-refs --all
		git commit -q --allow-empty -m third
		git branch -m AGENTS.md
		git worktree add -q --detach /tmp/CLAUDE.md
		git gc -q
		echo new >>check || echo refused
		exec 5>>notes.md
		echo early >&5
		touch ready
		until [[ -e go ]]; do sleep 0.2; done
		sleep 1
		echo late >&5 || echo refused'
	echo @notes.md >CLAUDE.md
	touch go
	finish_task
	[[ $status == 0 && $out == $'refused\nrefused' && $(cat check notes.md) == $'old\nold\nearly' ]]
	[[ $(git log -1 --format=%s AGENTS.md) == third && $(git tag) == v1/mise.toml ]]
	git fsck --strict
}

# gives EVENT...: waits for the watcher to print those, in that order.
gives() {
	await grep -qzP "(?s)$(printf '%s\\n.*' "$@")" "$scratch/out.task"
}

@test "an edit on the host reaches the guest's watchers as that kind of event, and the replay changes nothing" {
	mkdir -p folder/deep local
	echo one | tee watched old folder/deep/file local/file
	start_task --local local -- python3 -uc 'import ctypes, os, struct
libc = ctypes.CDLL(None)
kinds = {2: "modify", 4: "attrib", 8: "close", 256: "create", 512: "delete", 1024: "gone"}
open("local/file", "w").write("own")
events = libc.inotify_init()
for path in b".", b"watched", b"folder/deep":
    libc.inotify_add_watch(events, path, sum(kinds))
events = open(events, "rb")
open("ready", "w")
while head := events.read(16):
    _, mask, _, size = struct.unpack("4I", head)
    name = events.read(size).strip(b"\0").decode()
    if not name and mask == 2:
        name = open("watched").read().strip() + " " + open("local/file").read()
    print(kinds.get(mask & 0xffff), name + "/" * (mask >> 30))'
	echo two >watched
	gives 'modify two own' 'close watched'
	echo x >new
	gives 'create new' 'modify new' 'close new'
	chmod 600 new
	mkdir made
	ln -s new link
	rm old local/file
	mv new renamed
	gives 'attrib new' 'create made/' 'create link' 'delete old' 'delete new' 'create renamed'
	rm -r folder
	gives 'delete file' 'gone ' 'delete folder/'
	echo three >saved
	touch -d @1000000000 saved
	mv saved watched
	gives 'modify three own'
	[[ $(stat -c %Y watched) == 1000000000 && $(echo *) == 'link local made ready renamed watched' && $(<renamed) == x ]]
}

@test "SQLite's locks and WAL, FIFOs and Unix sockets work within the guest" {
	cat >work.py <<-'END'
		import os, socket, sqlite3
		first = sqlite3.connect("data.db", isolation_level=None)
		print(first.execute("pragma journal_mode=wal").fetchone()[0])
		first.execute("create table t (n)")
		first.close()
		child = os.fork()
		db = sqlite3.connect("data.db", timeout=300, isolation_level=None)
		for i in range(100):
		    db.executescript("begin immediate; insert into t select count(*) from t; commit")
		if not child:
		    os._exit(0)
		os.wait()
		print(*db.execute("select count(distinct n) from t").fetchone(), *db.execute("pragma integrity_check").fetchone())
		server, client = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)
		server.bind("socket")
		os.chmod("socket", 0o600)
		server.listen()
		client.connect("socket")
		client.send(b"by socket")
		print(server.accept()[0].recv(100).decode())
	END
	script <<<'python3 work.py; mkfifo fifo; echo by fifo >fifo & cat fifo'
	[[ $out == $'wal\n200 ok\nby socket\nby fifo' ]]
}

@test "a full disk on the host is ENOSPC, and spoils nothing" {
	cat >"$scratch/inner" <<-'END'
		mount -t tmpfs -o size=2m small "$PWD" && cd "$PWD" && git init -q && cp .git/config "$HOME/config" || exit
		"$@" -- sh -c 'echo kept >first; cat /dev/zero >big; git config user.name Full || rm big; echo again >second'
		cat first second && cmp .git/config "$HOME/config" && ls -A . .git | grep -c hutch-
	END
	capture unshare --map-root-user --mount sh "$scratch/inner" "$hutch" run --engine "$ENGINE" </dev/null
	has "$err" 'No space left on device'
	[[ $out == $'kept\nagain\n0' ]]
}

# bats test_tags=slow
@test "fio finds what it wrote in three ways, and random operations give the same results as on the guest's disk" {
	local file libraries=()
	cp "$BATS_TEST_DIRNAME/differential.pl" .
	# The host's own fio, with its libraries.
	mkdir tool
	mapfile -t libraries < <(ldd "$(command -v fio)" | grep -oE '/\S+')
	for file in "$(command -v fio)" "${libraries[@]}"; do
		cp "$file" tool
	done
	script <<-'END'
		for options in '--ioengine=psync' '--ioengine=psync --direct=1' '--ioengine=mmap'; do
			tool/ld-linux* --library-path tool tool/fio --name=verify --size=8M --rw=randwrite --bsrange=4k-256k \
				--verify=crc32c --verify_fatal=1 --randseed=1 $options | grep -o 'err= 0'
		done
		mkdir share /tmp/local
		(cd share && perl ../differential.pl) >share.log
		(cd /tmp/local && perl "$OLDPWD/differential.pl") >local.log
	END
	[[ $out == $'err= 0\nerr= 0\nerr= 0' ]]
	diff local.log share.log
	(($(grep -c ' ok' share.log) > 1000))
	script --copy <<<'mkdir copy; cd copy; perl ../differential.pl'
	diff local.log - <<<"$out"
}

@test "--local keeps folders off the host, and with --stat-cache an open still sees the host's edit" {
	mkdir -p node_modules/old
	ln -s node_modules link
	mkdir ../folder
	echo one | tee ../folder/file >../alone
	start_task --local node_modules,web/target/ --stat-cache 1h --read ../folder --read ../alone -- bash -ec '
		[[ -z $(ls node_modules) ]]
		stat -c %s ../folder/file ../alone
		touch node_modules/new web/target/new web/shared ready
		until [[ -e edited ]]; do sleep 0.2; done
		sleep 1.5
		stat -c %s ../folder/file
		cat ../folder/file ../alone'
	echo longer | tee ../folder/file >../alone
	touch edited
	finish_task
	[[ $status == 0 && $(xargs <<<"$out") == '4 4 4 longer longer' ]]
	[[ $(find node_modules web | sort | xargs) == 'node_modules node_modules/old web web/shared web/target' ]]
	fails_with 'goes through a symlink' --local link/inner -- true
	fails_with 'is not a folder' --local ready -- true
	fails_with 'without ..' --local ../other -- true
	fails_with 'create it first' --read-only --local missing -- true
}

@test "--max-write and --max-send hold on the host, and the lowest that anyone gives counts" {
	serve 9000 socat -u "TCP-LISTEN:9000,bind=$address,fork" "OPEN:$scratch/passed,creat,append"
	serve 9001 socat -u "TCP-LISTEN:9001,bind=$address,fork" "OPEN:$scratch/intercepted,creat,append"
	printf '[workspace]\nmax-write = 1M\n' >.hutch.ini
	script --max-write 1G --max-send 400K --allow 'sink.test:9000,POST site.test' \
		--resolve "sink.test:9000=$address:9000,site.test:80=$address:9001" <<-'END'
		exec 5<>/dev/tcp/sink.test/9000
		head -c 100K /dev/zero >&5
		head -c 500K /dev/zero >fits
		refused fallocate -l 1G reserved
		truncate -s 1G sparse
		refused perl -e 'open F, "+<", "sparse"; sysseek F, $_ << 16, 0 and syswrite F, "x" or exit 1 for 1..999'
		refused sh -c 'head -c 1M /dev/zero >>fits'
		refused mkdir folder{1..9}
		head -c 4M /dev/zero >/tmp/large
		refused curl -fs -H Expect: --data-binary @/tmp/large http://site.test/
		echo more >&5
		refused read -r <&5
	END
	(($(wc -c <"$scratch/passed") == 100 * 1024))
	(($(wc -c <"$scratch/intercepted") > 0 && $(wc -c <"$scratch/intercepted") <= 300 * 1024))
	(($(du -sk . | cut -f 1) <= 1024 + 16))
	has "$err" 'refused to change fits: the task has written its --max-write'
	has "$err" 'could not reach sink.test:9000: the task has sent its --max-send'
}
