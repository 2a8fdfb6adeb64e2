#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # inner shells expand what is quoted; the helpers set the variables
load helpers
load ../e2e/administer

@test "with no rule there is no network, and no process that has one" {
	serve_http
	start_task --resolve "site.test:80=$address:8080" -- 'refused get site.test/page
		refused get 198.18.0.1:8080/page; touch ready; await go'
	child_named hutch-stack
	[[ -z $(child_named hutch-gateway) ]]
	touch go
	finish_task
	[[ $out == *ENOENT*ECONNREFUSED && -z $(server_log) ]]
}

@test "a wildcard covers subdomains and not the apex, a deny beats it, and a server that is down is reported" {
	local name routes=(--resolve "down.site.test:80=$address:8081")
	serve_http
	for name in site.test a.b.site.test bad.site.test; do
		routes+=(--resolve "$name:80=$address:8080")
	done
	script --deny bad.site.test --allow '*.site.test' "${routes[@]}" <<-'END'
		get A.b.Site.test./page
		refused get site.test/by-apex
		refused get bad.site.test/by-deny
		refused get down.site.test/
	END
	[[ $out == served$'\n'*ENOENT*ENOENT*ECONNRESET ]]
	lacks "$(server_log)" /by-
	has "$err" 'blocked bad.site.test: a deny rule covers it'
	has "$err" 'could not reach down.site.test:80: Connection refused'
}

@test "a name's address is checked: the LAN needs an exact name, and this host its address" {
	local host steps=''
	mkdir "$scratch/www"
	echo served >"$scratch/www/page"
	cat >"$scratch/hosts" <<-'END'
		10.99.0.2 mirror.test lan.wild.test
		10.99.0.1 own.test
		127.0.0.1 loop.test
		127.0.0.2 spelled.test
		10.99.0.3 denied.test
	END
	for host in mirror.test lan.wild.test own.test loop.test spelled.test denied.test 10.99.0.4 10.99.0.2; do
		steps+="try get $host/page; "
	done
	capture unshare --map-root-user --net --mount "$top/tests/e2e/with-lan" "$scratch" \
		timeout "$patience" "$hutch" run --engine "$ENGINE" --deny 10.99.0.3 \
		--allow 'mirror.test,*.wild.test,own.test,loop.test,spelled.test,denied.test,127.0.0.2:80,10.99.0.4/30' \
		-- "$steps" </dev/null 3>&-
	[[ $(sed -n 's|^get \(.*\)/page: E.*|\1|p' <<<"$out" | xargs) == 'lan.wild.test own.test loop.test denied.test 10.99.0.2' ]]
	[[ $(grep -cx served <<<"$out") == 3 ]]
	[[ $(server_log | grep -c url:) == 3 ]]
	has "$err" 'blocked loop.test: it leads to 127.0.0.1:80, on this host or its LAN; to allow it: --allow 127.0.0.1:80'
	has "$err" 'blocked own.test: it leads to 10.99.0.1:80'
	has "$err" 'blocked lan.wild.test: it leads to 10.99.0.2:80'
	has "$err" 'blocked 10.99.0.3:80, the address of denied.test: a deny rule'
}

@test "policy files give the same rules as flags" {
	serve_http
	mkdir -p "$HOME/.config/hutch"
	printf '[network]\nallow = a.test, b.test\nresolve = a.test:80=%s, b.test:80=%s\n[task]\nenv = A=file\nenv = B=file\n' \
		"$address:8080" "$address:8080" >"$HOME/.config/hutch/policy.ini"
	printf '[network]\ndeny = b.test\n' >.hutch.ini
	script --policy .hutch.ini -e B=flag <<-'END'
		get a.test/page
		refused get b.test/by-deny
		env A; env B
	END
	[[ $out == $'served\n'*$'\nfile\nflag' ]]
	lacks "$(server_log)" /by-
}

@test "--host-port opens one port of the host, and not its neighbour" {
	mkdir "$scratch/www"
	echo served >"$scratch/www/page"
	# In a namespace of its own, where the ports of 127.0.0.1 are free.
	capture unshare --map-root-user --net --pid --fork --kill-child --mount-proc sh -c 'ip link set lo up
		for port in 5432 5433; do busybox httpd -p 127.0.0.1:$port -h "$0"; done; "$@"' "$scratch/www" \
		"$hutch" run --engine "$ENGINE" --host-port 5432 -- \
		'get host.hutch.internal:5432/page; refused get host.hutch.internal:5433/page' </dev/null 3>&-
	[[ $status == 0 && $out == served$'\n'* ]]
	has "$err" 'blocked host.hutch.internal:5433'
}

@test "@npm takes scopes from the user's file, and nothing from the project's" {
	printf 'registry=https://main.test\n@acme:registry=https://${SCOPED}:8443/npm/\n' >"$HOME/.npmrc"
	echo 'registry=https://planted.test' | tee .npmrc >global
	SCOPED=scoped.test NPM_CONFIG_GLOBALCONFIG=$workspace/global script --allow @npm <<-END
		resolve main.test; resolve scoped.test
		refused resolve planted.test
		refused resolve $(cut -d / -f 3 "$XDG_CACHE_HOME"/hutch/image-*/npm-registry)
	END
}

@test "the host's authorities are found where Fedora 44 has them, and their absence is said" {
	local bundle=$scratch/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem
	serve_https site.test
	administer </dev/null
	rm -f "$scratch"/etc/{ssl,pki}
	script --allow site.test <<<true
	has "$err" 'certificate authorities were not found'
	capture "$hutch" doctor
	grep -E '^warning +authorities .*ca-certificates' <<<"$out"
	install -D "$scratch/ca.pem" "$bundle"
	script --allow site.test <<<true
	lacks "$err" authorities
	capture "$hutch" doctor
	grep -E '^ok +authorities' <<<"$out"
}

@test "a reply comes whole past a byte of urgent data" {
	serve 8080 python3 -c 'import socket, sys, time
client = socket.create_server((sys.argv[1], 8080)).accept()[0]
client.recv(9999)
client.sendall(b"HTTP/1.0 200 OK\r\n\r\nbefore")
time.sleep(0.3)
client.send(b"!", socket.MSG_OOB)
client.sendall(b" after")' "$address"
	script --allow site.test --resolve "site.test:80=$address:8080" <<<'get site.test/page'
	[[ $out == 'before after' ]]
}
