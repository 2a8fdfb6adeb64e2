#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # inner shells expand what is quoted; the helpers set the variables
# What programs expect of any Linux.
load helpers
load servers

# make_terminal FOLDER: an entry for "odd-term" that only this host has, with 77 columns.
make_terminal() {
	tic -o "$1" - <<<'odd-term|made up, cols#77, clear=\E[H\E[J,'
}

@test "each task in a VM has its own shell's time zone, locale, umask and terminal, unless the policy sets them" {
	local show='echo $(date -d @0 +%z) $(umask) $(locale decimal_point 2>&1) $LANG $LC_TIME $LANGUAGE'
	TZ=Europe/Lisbon LC_ALL=fr_FR.UTF-8 create dev
	make_terminal "$HOME/.terminfo"
	cp /usr/share/zoneinfo/Asia/Kolkata "$scratch/zone"
	umask 027
	TZ=:Asia/Tokyo LANG=de_DE.UTF-8 LC_TIME=no_SUCH LANGUAGE=de TERM=odd-term succeeds exec -e TERM dev -- sh -c "$show; tput cols; touch made"
	[[ $out == $'+0900 0027 , de_DE.UTF-8 C.UTF-8 de\n77' && $(stat -c %a made) == 640 ]]
	umask 002
	TZ=$scratch/zone LC_ALL=de_DE.UTF-8 TERM=unknown-term succeeds exec -e LANG=C -e TERM dev -- sh -c "$show; tput colors"
	[[ $out == $'+0530 0002 . C\n256' ]]
	TZ=XYZ+3 succeeds exec dev -- sh -c "$show; unset TZ; date -d @0 +%z"
	[[ $out == $'-0300 0002 . C.UTF-8\n'$(date -d @0 +%z) ]]
}

@test "the user has FUSE, tun and ping, DNS over TCP, names beneath localhost, and extended attributes" {
	script <<-'END'
		: <>/dev/fuse <>/dev/net/tun
		mkdir /tmp/fuse
		perl -MSocket -e '$^F = 9; socketpair A, B, AF_UNIX, SOCK_STREAM, 0; $ENV{_FUSE_COMMFD} = fileno A; exec "fusermount3", "/tmp/fuse"'
		fusermount3 -u /tmp/fuse
		ping -c 1 shop.localhost | grep -o '1 received'
		RES_OPTIONS=use-vc getent ahostsv4 a.b.localhost | grep -o '^127.*STREAM'
		refused env RES_OPTIONS=use-vc getent hosts other.test
		perl -e 'require "syscall.ph"; open F, ">file"; exit syscall &SYS_fsetxattr, fileno F, $n = "user.a", $v = "value", 5, 0'
		cp -a file copy
	END
	[[ $(xargs <<<"$out") == '1 received 127.0.0.1 STREAM' ]]
	has "$err" 'blocked other.test'
	[[ $(python3 -c 'import os; print(os.getxattr("copy", "user.a").decode())') == value ]]
}

# bats test_tags=slow
@test "an image without zones, locales or terminals gets the host's zone and terminal, and a plain locale" {
	make_root date tput
	save_image "$scratch/bare.tar" bare:latest "$scratch/root.tar"
	succeeds image import "$scratch/bare.tar"
	make_terminal "$scratch/terminals"
	TZ=Asia/Tokyo LANG=de_DE.UTF-8 TERM=odd-term TERMINFO=$scratch/terminals task --image bare -e TERM -- \
		sh -c 'echo $(/bin/date -d @0 +%z) $LANG $(tput cols)' </dev/null
	[[ $out == '+0900 C.UTF-8 77' ]]
}
