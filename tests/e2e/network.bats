#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; helpers.bash sets the variables
load helpers

# bats test_tags=core,arm64
@test "an allowed host is reached, and another is named with the flag that allows it" {
	serve_http
	script --allow allowed.test --resolve "allowed.test:80=$address:8080" \
		--resolve "other.test:80=$address:8080" --resolve "allowed.test:81=$address:8080" <<-'END'
			curl -sS http://allowed.test/page
			refused curl -sS http://other.test/by-name
			refused curl -sS http://allowed.test:81/by-port
		END
	[[ $out == served ]]
	lacks "$(server_log)" /by-
	has "$err" 'blocked other.test; to allow it: --allow other.test'
	has "$err" 'blocked allowed.test:81; to allow it: --allow allowed.test:81'
}

# bats test_tags=rig
@test "TLS passes through, with the authority from --ca-file, for the allowed name only" {
	serve_https secure.test
	cat "$scratch/ca.key" "$scratch/ca.pem" >"$scratch/both.pem"
	script --allow secure.test --resolve "secure.test:443=$address:8443" --ca-file "$scratch/both.pem" <<-'END'
		curl -sS https://secure.test/page
		refused curl -sSk --connect-to other.test:443:secure.test:443 https://other.test/by-sni
		refused grep -q PRIVATE "$SSL_CERT_FILE"
	END
	[[ $out == served ]]
	lacks "$(server_log)" /by-
	has "$err" 'blocked a connection to secure.test:443 that carried TLS for other.test'
}

@test "the guest trusts what the host trusts, unless the workspace could change that" {
	local options=(--allow secure.test --resolve "secure.test:443=$address:8443")
	serve_https secure.test
	SSL_CERT_FILE=$scratch/ca.pem script "${options[@]}" <<-'END'
		curl -sS https://secure.test/page
		python3 -c 'import socket, ssl
		ssl.create_default_context().wrap_socket(socket.create_connection(("secure.test", 443)), server_hostname="secure.test")'
	END
	[[ $out == served ]]
	cp "$scratch/ca.pem" planted.pem
	SSL_CERT_FILE=$workspace/planted.pem task "${options[@]}" -- curl -sS https://secure.test/page </dev/null
	((status == 60))
}

@test "an HTTP request for another host is stopped, on any port, and many at once for the right one all arrive" {
	serve_http
	script --allow site.test,site.test:81 --resolve "site.test:80=$address:8080,site.test:81=$address:8080" <<-'END'
		curl -sS http://site.test:81/page
		refused curl -sS -H 'Host: other.test' http://site.test/by-host
		refused curl -sS -H 'Host: other.test' http://site.test:81/by-host
		refused curl -sS --proxy site.test:80 -H 'Host: site.test' http://other.test/by-url
		curl -sS --no-progress-meter --parallel --parallel-immediate --parallel-max 50 'http://site.test/page?[1-200]' | grep -c served
	END
	[[ $out == $'served\n200' ]]
	lacks "$(server_log)" /by-
	has "$err" 'carried an HTTP request for other.test'
}

# bats test_tags=core
@test "a server can speak first, and bulk data goes both ways past a half-close" {
	head -c 8M /dev/urandom >sent
	serve 7000 socat -t 300 "TCP-LISTEN:7000,bind=$address,fork,reuseaddr" 'SYSTEM:echo banner; cat'
	script --allow echo.test:7 --resolve "echo.test:7=$address:7000" <<-'END'
		perl -MIO::Socket::INET -e '
			$peer = IO::Socket::INET->new("echo.test:7") or die;
			sysread $peer, $banner, 7;
			print STDERR $banner;
			unless (fork) { print $peer "\0"; print $peer $_ while read STDIN, $_, 65536; shutdown $peer, 1; exit }
			print while read $peer, $_, 65536' <sent >received
	END
	has "$err" banner
	cmp -i 0:1 sent received
}

@test "a download that is cut never looks whole, and all that came before the reset arrives" {
	make_certificate relayed.test read.test
	python3 "$top/tests/e2e/cutter.py" "$scratch"/server.{pem,key} >"$scratch/port" 2>"$scratch/server.log" 3>&- &
	background+=("$!")
	await test -s "$scratch/port"
	local to options=(--ca-file "$scratch/ca.pem" --allow 'relayed.test,GET|PUT read.test')
	to=127.0.0.1:$(<"$scratch/port")
	script "${options[@]}" --resolve "relayed.test:80=$to,relayed.test:443=$to,read.test:80=$to,read.test:443=$to" <<-'END'
		get() {
			curl -s "--http$1" -w '%{stderr}%{url} %{exitcode} %{size_download} %header{padded}.\n' "${@:2}" >/dev/null || :
		}
		get 1.1 http{,s}://{relayed,read}.test/{whole,reset} https://read.test/ragged
		get 1.0 http://read.test/reset?old
		get 2 https://read.test/
		get 2 -X PUT https://read.test/cut
	END
	for to in http{,s}://{relayed,read}.test; do
		has "$err" "$to/whole 0 1000000 "
		has "$err" "$to/reset 56 1000000 "
	done
	has "$err" '/ragged 56 1000000 '
	has "$err" '/reset?old 56 1000000 '
	has "$err" 'read.test/ 0 4 a; b;.'
	has "$err" '/cut 92 '
}

@test "a task that only writes is reset when the server goes" {
	serve 7000 socat "TCP-LISTEN:7000,bind=$address,fork,reuseaddr" 'SYSTEM:sleep 3'
	script --allow sink.test:7 --resolve "sink.test:7=$address:7000" <<-'END'
		refused cat /dev/zero >/dev/tcp/sink.test/7
	END
}
