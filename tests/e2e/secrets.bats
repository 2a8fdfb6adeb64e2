#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; the helpers set the variables
load helpers
load servers

# bats test_tags=rig,arm64
@test "the server gets the secret, and the guest only ever its placeholder" {
	serve_nginx api.test
	TOKEN=$real script --secret TOKEN@api.test "${site[@]}" <<-'END'
		echo "$TOKEN"
		for version in 1.1 2; do
			curl -fsS -i --compressed --http$version -H "Authorization: Bearer $TOKEN" https://api.test/echo | grep -i bearer
		done
	END
	[[ $(head -n 1 <<<"$out") =~ ^hutch_[0-9a-f]{16,}$ ]]
	[[ $(grep -c "Bearer ${BASH_REMATCH[0]}" <<<"$out") == 4 ]]
	has "$(access_log)" "GET /echo HTTP/1.1 [Bearer $real]"
	has "$(access_log)" "GET /echo HTTP/2.0 [Bearer $real]"
}

@test "a secret goes in its own header, to its own host and port, over verified TLS, and nowhere else" {
	serve_nginx api.test other.test
	write_policy <<-END
		[secret KEY]
		hosts = api.test, unverified.test
		header = X-Api-Key
	END
	TOKEN=$real KEY=$real-key script --secret TOKEN@api.test --allow 'api.test,api.test:444,GET other.test' "${site[@]}" \
		--resolve "api.test:444=$address:8443,unverified.test:443=$address:8443" <<-'END'
			with=(curl -sS -H "Authorization: Bearer $TOKEN")
			test "$(curl -sS -u "user:$TOKEN" https://api.test/echo)" = "Basic $(printf "user:$TOKEN" | base64)"
			curl -sS -H "X-Api-Key: $KEY" https://api.test/key
			curl -sS -H "X-Api-Key: $TOKEN" "https://api.test/not-header?$TOKEN"
			"${with[@]}" http://api.test/not-plain https://api.test:444/not-port https://other.test/not-host
			"${with[@]}" -H 'Host: other.test' https://api.test/by-host | grep 'its Host is not'
			"${with[@]}" --http1.1 -H 'Host: api.test:444' https://api.test/by-port | grep 'its Host is not'
			refused "${with[@]}" -k --connect-to other.test:443:api.test:443 -H 'Host: api.test' https://other.test/by-sni
			curl -sS -H "X-Api-Key: $KEY" https://unverified.test/by-certificate | grep 'hostname mismatch'
			env | "${with[@]}" -f -T - https://api.test/files/environment
		END
	has "$(access_log)" "[Basic $(printf 'user:%s' "$real" | base64)]"
	has "$(access_log)" "/key HTTP/2.0 [] [$real-key]"
	# Where the gateway sees it, nor does its placeholder, for which a server would refuse even what is public.
	[[ $(access_log | grep -c '/not-\(plain\|host\) HTTP/[0-9.]* \[\] ') == 2 ]]
	[[ $(access_log | grep -c '/not-\(header\|port\).*hutch_') == 2 ]]
	lacks "$(access_log | grep /not-)" "$real"
	lacks "$(access_log)" /by-
	grep -q '^TOKEN=hutch_' "$scratch/www/files/environment"
	lacks "$(<"$scratch/www/files/environment")" "$real"
}

@test "another account's credential does not get to a secret's host" {
	serve_nginx api.test
	TOKEN=$real script --secret TOKEN@api.test --allow api.test "${site[@]}" <<-'END'
		status() { test "$(curl -sS -o /tmp/body -w '%{http_code}' "${@:2}")" = "$1"; }
		status 403 -H 'Authorization: Bearer theirs' https://api.test/by-header
		grep 'its authorization holds a credential' /tmp/body
		status 403 -H 'Authorization: Bearer theirs' http://api.test/by-plain
		status 403 --http1.1 -H "Authorization: Bearer $TOKEN" -H 'X-Api-Key: theirs' https://api.test/by-carrier
		status 403 -H "Authorization: Bearer $TOKEN" 'https://api.test/by-query?a=b&access%5Ftoken=theirs'
		status 200 -b session=theirs https://api.test/anonymous
	END
	[[ $(access_log) == 'https://api.test GET /anonymous HTTP/2.0 [] [] [] 200' ]]
}

@test "the real value is in no process but the gateway and the supervisor, in no file, and in no core" {
	local child name
	serve_nginx api.test
	TOKEN=$real start_task --memory 256M --secret TOKEN@api.test "${site[@]}" -- sh -c \
		'curl -fsS -H "Authorization: Bearer $TOKEN" https://api.test/echo; touch ready; until test -e go; do sleep 0.2; done'
	has "$(access_log)" "$real"
	for child in $(pgrep -P "$pid"); do
		name=$(<"/proc/$child/comm")
		capture python3 "$top/tests/e2e/search-memory.py" "$child" "$real" "$(cut -d ' ' -f 2 "$scratch/out.task")"
		((status == 0))
		echo "$name $out" >>"$scratch/found"
		grep -qE '^Max core file size +0 +0 ' "/proc/$child/limits"
	done
	# The placeholder in guest memory shows that the search reaches there.
	grep -qx 'hutch-vm no yes' "$scratch/found"
	[[ $(grep ' yes [a-z]*$' "$scratch/found") == 'hutch-gateway yes yes' ]]
	grep -qE '^Max core file size +0 +0 ' "/proc/$pid/limits"
	# The files of a process that cannot dump core belong to root.
	[[ ! -r /proc/$pid/environ ]]
	lacks "$(ps -o args= -p "$pid" --ppid "$pid")" "$real"
	touch go
	finish_task
	has "$(cat "$HOME"/.local/state/hutch/logs/*)" '"event":"secret","name":"TOKEN"'
	lacks "$out$err$(find "$HOME" -type f -exec cat {} +)" "$real"
}

@test "a command is run on demand, outside the workspace, and again when its value has expired" {
	serve_nginx api.test
	mkdir bin
	printf '#!/bin/sh\ntouch %s/planted\n' "$scratch" >bin/wc
	chmod +x bin/wc
	echo "$real-one" >"$scratch/file"
	write_policy <<-END
		[secret SHORT]
		hosts = api.test
		command = pwd >>$scratch/short; echo "$real-\$(wc -l <$scratch/short)"
		ttl = 1s
		[secret LONG]
		hosts = api.test
		command = echo >>$scratch/long; echo '{"access_token": "$real-json", "expires_in": 3600}'
		[secret UNUSED]
		hosts = api.test
		command = touch $scratch/unused
		[secret FILE]
		hosts = api.test
		file = $scratch/file
	END
	PATH=$workspace/bin:$PATH start_task "${site[@]}" -- sh -c 'use() {
			for value in $SHORT $LONG $FILE; do curl -fsS -H "Authorization: $value" https://api.test/echo; done
		}; use; touch ready; until test -e go; do sleep 0.2; done; sleep 1.1; use'
	echo "$real-two" >"$scratch/file"
	touch go
	finish_task
	[[ $(access_log | grep -o "$real-[a-z0-9]*" | cut -d - -f 4 | xargs) == '1 json one 2 json two' ]]
	[[ $(<"$scratch/short") == $'/\n/' && $(wc -l <"$scratch/long") == 1 ]]
	[[ ! -e $scratch/unused && ! -e $scratch/planted ]]
	lacks "$out" "$real"
}

@test "a command that fails or hangs gives a 502 that names the secret, and holds up nothing else" {
	serve_nginx api.test
	write_policy <<-END
		[secret BROKEN]
		hosts = api.test
		command = echo $real; exit 3
		[secret SLOW]
		hosts = api.test
		command = echo \$\$ >$scratch/slow; exec sleep 1000
		timeout = 1s
		[secret STUCK]
		hosts = api.test
		command = echo \$\$ >$scratch/stuck; exec sleep 1000
		timeout = 1h
	END
	TOKEN=$real script --secret TOKEN@api.test "${site[@]}" <<-'END'
		curl -sS -H "Authorization: $STUCK" https://api.test/by-stuck &
		for name in BROKEN SLOW; do
			curl -sS -w '%{http_code}\n' -H "Authorization: ${!name}" https://api.test/by-failure | xargs | grep "secret $name.* 502$"
		done
		curl -fsS -H "Authorization: $TOKEN" https://api.test/page
		kill -0 $!
	END
	lacks "$(access_log)" /by-
	has "$err" 'could not get the secret BROKEN: its command failed with status 3'
	has "$err" 'could not get the secret SLOW: its command did not finish'
	is_gone "$(<"$scratch/slow")"
	is_gone "$(<"$scratch/stuck")"
	lacks "$out$err$("$hutch" log --json)" "$real"
}
