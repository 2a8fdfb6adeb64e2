#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; the helpers set the variables
load helpers
load servers

# in_lan SCRIPT: runs it on the host's side of with-lan, where `run` is hutch and `started` a server.
in_lan() {
	mkdir -p "$scratch/www"
	echo served >"$scratch/www/page"
	touch "$scratch/hosts"
	capture unshare --map-root-user --net --mount --pid --fork --kill-child --mount-proc \
		"$top/tests/e2e/with-lan" "$scratch" env scratch="$scratch" hutch="$hutch" \
		timeout "$patience" bash -euc 'run() { "$hutch" run --engine "$ENGINE" "$@"; }
		started() { until ss -Hltn "sport $1" | grep -q .; do sleep 0.1; done; }
		'"$1" </dev/null 3>&-
}

@test "a designated resolver hears only allowed names, and only when the task connects" {
	cat >probe <<-'END'
		query() { perl -MIO::Socket::INET -e '$s = IO::Socket::INET->new(PeerAddr => $ARGV[0], Proto => "udp");
			send $s, pack("n6(C/a)*", 1, 256, 1, 0, 0, 0, split /\./, $ARGV[1]) . pack("xnn", $ARGV[2], 1), 0' "$@"; }
		for server in 198.18.0.1:53 10.99.0.1:5300; do
			query $server text.wild.test 16
			query $server "$(printf 'long%059d' 0).unlisted.test" 1
		done
		getent hosts unlisted.test denied.wild.test looked-up.wild.test >/dev/null
		for host in unlisted denied.wild exact used.wild six zero mapped; do
			! curl -sf "http://$host.test/page?$host" >/dev/null || echo "$host"
		done
	END
	in_lan 'dnsmasq -d -q -C /dev/null --no-resolv --no-hosts -p 5300 --local=/test/ --address=/exact.test/10.99.0.2 \
			--address=/wild.test/10.99.0.3 --address=/six.test/fd99::2 --address=/zero.test/0.0.0.0 \
			--address=/mapped.test/::ffff:127.0.0.1 2>"$scratch/resolver.log" &
		started 5300
		run --resolver 10.99.0.1:5300 --allow "exact.test,six.test,zero.test,mapped.test,*.wild.test,10.99.0.3" \
			--deny denied.wild.test -- sh probe'
	[[ $out == $'exact\nused.wild\nsix' ]]
	[[ $(grep -o 'query\[[A-Z]*\] [^ ]*' "$scratch/resolver.log" | cut -d ' ' -f 2 | sort -u | xargs) == \
		'exact.test mapped.test six.test used.wild.test zero.test' ]]
	[[ $(server_log | grep -c url:) == 3 ]]
	has "$(server_log)" '[fd99::1]'
	has "$err" 'blocked zero.test: it leads to 0.0.0.0:80'
	has "$err" 'blocked mapped.test: it leads to 127.0.0.1:80'
}

@test "the host's proxy is used with its password, but for NO_PROXY and what leads to this host" {
	make_certificate passed.test inspected.test
	printf '10.99.0.2 passed.test inspected.test plain.test a.direct.test banner.test\n127.0.0.1 loop.test\n' >"$scratch/hosts"
	printf 'Port 3128\nListen 127.0.0.1\nLogLevel Connect\nBasicAuth user pass-word\n' >"$scratch/tinyproxy.conf"
	cat >probe <<-'END'
		curl -sS https://passed.test/page https://inspected.test/page http://plain.test/page http://a.direct.test/page
		perl -MIO::Socket::INET -e 'print scalar readline IO::Socket::INET->new("banner.test:7")'
		curl -s http://loop.test/by-address
		env | grep -ci proxy
	END
	in_lan 'far=(nsenter --net="$LAN" socat)
		"${far[@]}" "OPENSSL-LISTEN:443,fork,verify=0,cert=$scratch/server.pem,key=$scratch/server.key" TCP:10.99.0.2:80 &
		"${far[@]}" TCP-LISTEN:7,fork "SYSTEM:echo banner" &
		stdbuf -oL tinyproxy -d -c "$scratch/tinyproxy.conf" >"$scratch/proxy.log" &
		started 3128
		set -- --ca-file "$scratch/ca.pem" --allow "passed.test,GET inspected.test,plain.test,a.direct.test,banner.test:7,loop.test"
		export NO_PROXY="localhost, .direct.test" {HTTPS_PROXY,http_proxy}=http://user:pass%2Dword@127.0.0.1:3128/
		run "$@" -- sh probe || true
		HTTPS_PROXY=user:wrong@127.0.0.1:3128 run "$@" -- curl -s https://inspected.test/by-password'
	[[ $out == $'served\nserved\nserved\nserved\nbanner\nhutch: cannot reach loop.test:80'*$'\n0\n'*'wants a valid user and password'* ]]
	[[ $(sed -n 's/.*Request (.*): \(.*\) HTTP.*/\1/p' "$scratch/proxy.log" | xargs) == \
		'CONNECT passed.test:443 CONNECT inspected.test:443 GET http://plain.test:80/page CONNECT banner.test:7 CONNECT inspected.test:443' ]]
	lacks "$(server_log)" /by-
	lacks "$err$(cat "$HOME"/.local/state/hutch/logs/*)" user:
	HTTPS_PROXY=socks5://127.0.0.1:1080 fails_with 'only http:// proxies' --allow a.test -- true
}
