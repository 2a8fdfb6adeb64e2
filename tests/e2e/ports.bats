#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; helpers.bash sets the variables
load helpers

published() {
	sed -n "s/.*port $1 is published at 127.0.0.1://p" "$scratch/err.task"
}

# bats test_tags=rig
@test "a published port reaches a server on the guest's loopback, from the host's alone" {
	local port guest
	head -c 1M /dev/urandom >"$scratch/sent"
	start_task -p 0:3000,0:3001,0:3002 -- perl -MIO::Socket::IP -e '
		for (["127.0.0.1", 3000], ["::1", 3001]) {
			$server = IO::Socket::IP->new(LocalHost => $$_[0], LocalPort => $$_[1], Listen => 9, GetAddrInfoFlags => 0) or die;
			next if fork;
			while ($peer = $server->accept) { print $peer $_ while read $peer, $_, 65536; close $peer }
		}
		open $ready, ">ready"; sleep'
	for guest in 3000 3001 3000; do
		port=$(published "$guest")
		[[ $(ss -Hltn "sport $port" | awk '{ print $4 }') == "127.0.0.1:$port" ]]
		socat -t "$patience" - "TCP:127.0.0.1:$port" <"$scratch/sent" >"$scratch/received"
		cmp "$scratch"/{sent,received}
	done
	[[ -z $(socat -u "TCP:127.0.0.1:$(published 3002)" -) ]]
	fails_with "cannot publish on 127.0.0.1:$port: Address already in use" -p "$port:80" -- true
	fails_with 'it is always on 127.0.0.1' -p 0.0.0.0:8080:80 -- true
}
