#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; the helpers set the variables
load helpers
load servers

@test "each request on a connection is decided by its method and its normalized path" {
	serve_nginx api.test
	script --allow 'GET api.test/repos/acme/**,POST api.test/@scope/*' --deny 'GET api.test/repos/acme/secret/' "${site[@]}" <<-'END'
		for how in '--http1.1 https' '--http2 https' '--http1.1 http'; do
			set -- $how
			curl -sS --path-as-is $1 -w '%{stderr}%{http_code}/%{num_connects} ' \
				$2://api.test/repos/{acme/a,by-rule,acme/../by-dots,acme/%2e%2E/by-escape,acme/..%2fby-slash,acme/SECRET/by-deny,x/../acme/b} 2>>codes >>bodies
			curl -sS $1 -w '%{stderr}%{http_code}\n' -d data $2://api.test/{@scope%2fname,repos/acme/by-method} 2>&1 >>bodies | xargs >>codes
		done
		curl -sS -H 'X-HTTP-Method-Override: DELETE' https://api.test/repos/acme/by-override >>bodies
	END
	[[ $(uniq -c codes | xargs) == '3 200/1 403/0 403/0 403/0 403/0 403/0 200/0 200 403' ]]
	[[ $(access_log | cut -d ' ' -f 2,3 | sort | uniq -c | xargs) == '3 GET /repos/acme/a 3 GET /repos/acme/b 3 POST /@scope%2fname' ]]
	has "$(<bodies)" 'refused GET api.test/repos/by-rule: no rule allows it; allowed here: GET api.test/repos/acme/**, POST'
	has "$(<bodies)" "the rule 'deny = GET api.test/repos/acme/secret/**' covers it"
	has "$err" "blocked POST api.test/repos/acme/by-method; to allow it: --allow 'POST api.test/repos/acme/by-method'"
}

@test "TLS is intercepted only where a rule needs it, with an authority for this VM alone" {
	local first
	serve_nginx api.test other.test
	set -- --allow 'GET api.test,other.test' "${site[@]}" -- sh -c 'for name in api other; do
		curl -sS -o /dev/null -w "%{certs}" https://$name.test/page | grep -m 1 ^Issuer; done; sed /END/q $SSL_CERT_FILE'
	task "$@" </dev/null
	[[ ${out// /} == $'Issuer:CN=hutchauthorityforoneVM\nIssuer:CN=authority\n'* ]]
	first=$out
	task "$@" </dev/null
	[[ $out == *'END CERTIFICATE'* && $out != "$first" ]]
}

# bats test_tags=slow
@test "Python, pip and Node work through interception, and so do WebSocket and 100-continue" {
	serve_nginx api.test
	serve_peer
	serve_git
	mkdir -p "$scratch"/www/simple/answer "$scratch/wheel/answer-1.dist-info"
	echo 'print(42)' >"$scratch/wheel/answer.py"
	printf 'Metadata-Version: 2.1\nName: answer\nVersion: 1\n' >"$scratch/wheel/answer-1.dist-info/METADATA"
	printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >"$scratch/wheel/answer-1.dist-info/WHEEL"
	touch "$scratch/wheel/answer-1.dist-info/RECORD"
	(cd "$scratch/wheel" && python3 -m zipfile -c ../www/simple/answer/answer-1-py3-none-any.whl ./*)
	echo '<a href="answer-1-py3-none-any.whl">answer</a>' >"$scratch/www/simple/answer/index.html"
	cat >client.js <<-'END'
		const headers = { authorization: `Bearer ${process.env.TOKEN}` };
		fetch('https://api.test/node', { headers }).then((response) => response.text()).then((text) => {
			console.log(text.trim());
			new WebSocket('wss://api.test/peer/socket', { headers }).onopen = function () {
				this.onmessage = (message) => { console.log(message.data); process.exit(); };
				this.send('hello');
			};
		});
	END
	TOKEN=$real script --secret TOKEN@api.test "${site[@]}" <<-'END'
		python3 -c 'import os, ssl, urllib.request as u
		context = ssl.create_default_context()
		assert context.verify_flags & ssl.VERIFY_X509_STRICT
		u.urlopen(u.Request("https://api.test/python", headers={"Authorization": os.environ["TOKEN"]}), context=context)'
		pip download -q --disable-pip-version-check -i "https://x-access-token:$TOKEN@api.test/simple" answer
		node --experimental-websocket --no-warnings client.js
		curl -fsSv --http1.1 --expect100-timeout 1000 -H 'Expect: 100-continue' -T client.js https://api.test/files/upload 2>&1 | grep -c '100 Continue'
	END
	[[ $out == $'anything\nHELLO Bearer hutch_'*$'\n1' ]]
	[[ -f answer-1-py3-none-any.whl ]]
	has "$(access_log)" "/python HTTP/1.1 [$real]"
	has "$(access_log)" "/node HTTP/1.1 [Bearer $real]"
	cmp client.js "$scratch/www/files/upload"
}

@test "HTTP/2 carries trailers both ways, 100-continue, and many streams at once" {
	make_certificate api.test
	mkdir "$scratch/www"
	echo served >"$scratch/www/page"
	serve 8443 nghttpd -v -a "$address" -d "$scratch/www" --echo-upload --trailer "x-from-server: $real" 8443 "$scratch"/server.{key,pem}
	cat >client.js <<-'END'
		const session = require('http2').connect('https://api.test');
		const stream = session.request({ ':method': 'POST', authorization: process.env.TOKEN }, { waitForTrailers: true });
		stream.on('wantTrailers', () => stream.sendTrailers({ 'x-from-guest': 'yes' }));
		stream.on('trailers', (trailers) => console.log(trailers['x-from-server'] == process.env.TOKEN));
		stream.on('close', () => session.close()).end('body\n').pipe(process.stdout);
	END
	TOKEN=$real script --secret TOKEN@api.test --ca-file "$scratch/ca.pem" --resolve "api.test:443=$address:8443" <<-'END'
		node client.js | sort
		curl -fsS --expect100-timeout 1000 -H 'Expect: 100-continue' -T - https://api.test/ <<<continued
		curl -fsS --no-progress-meter --parallel --parallel-max 150 'https://api.test/page?[1-300]' | grep -c served
	END
	[[ $out == $'body\ntrue\ncontinued\n300' ]]
	has "$(server_log)" 'x-from-guest: yes'
	has "$(server_log)" "sensitive) authorization: $real"
}

@test "server-sent events arrive as they are sent" {
	idle_stream 1
}

@test "bulk data goes both ways in bounded memory" {
	bulk_transfer 40M
}

@test "a ClientHello that comes in pieces is read, with and without interception" {
	serve_nginx api.test other.test
	script --allow 'GET api.test,other.test' "${site[@]}" <<-'END'
		python3 -c '
		import socket, ssl, time
		context = ssl.create_default_context()
		for name in "api.test", "other.test":
		    peer = socket.create_connection((name, 443))
		    peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
		    incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
		    tls = context.wrap_bio(incoming, outgoing, server_hostname=name)
		    def run(action):
		        while True:
		            try:
		                return action()
		            except ssl.SSLWantReadError:
		                for size in 1, 3, 60, 100, -1:
		                    peer.sendall(outgoing.read(size))
		                    time.sleep(0.05)
		                incoming.write(peer.recv(65536))
		    run(tls.do_handshake)
		    tls.write(f"GET /page HTTP/1.0\r\nHost: {name}\r\n\r\n".encode())
		    print(run(tls.read).split()[1].decode())'
	END
	[[ $out == $'200\n200' ]]
}

@test "connections have a limit, above what a package client opens, and passing it is reported" {
	serve 7000 python3 -c 'import socket, sys
server = socket.create_server((sys.argv[1], 7000), backlog=2000)
import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (2048, 2048))
held = []
while True:
    held.append(server.accept()[0])
    held[-1].send(b"+")' "$address"
	script --allow many.test:7 --resolve "many.test:7=$address:7000" <<-'END'
		perl -MSocket -e '$to = sockaddr_in(7, inet_aton("many.test"));
			do { socket($held[@held], AF_INET, SOCK_STREAM, 0); connect($held[-1], $to) or die } while sysread $held[-1], $_, 1;
			print @held - 1'
	END
	[[ $out == 1024 ]]
	has "$err" 'too many connections open; the limit is 1024'
}
