#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; the helpers set the variables
load helpers
load administer
load servers

# checks STATUS TEXT ARG...
checks() {
	capture "$hutch" policy check "${@:3}"
	((status == $1)) && has "$out$err" "$2"
}

@test "nothing overrides the administrator: no flag, secret, profile or approval" {
	# shellcheck disable=SC2034 # the helpers use it
	local machine=(--engine "$ENGINE" --boot-timeout 3m)
	serve_nginx a.corp.test b.corp.test outside.test
	administer <<-END
		[network]
		deny = b.corp.test, POST a.corp.test
		[workspace]
		protect = Makefile
		deny-read = $HOME/private
		[limits]
		allow-only = *.corp.test, $address
		max-memory = 256M
		max-cpus = 1
	END
	write_policy <<<$'[profile wide]\nallow = *.corp.test, outside.test'
	mkdir "$HOME/private"
	echo private >"$HOME/private/file"
	TOKEN=$real script --profile wide --ask --ask-timeout 1h --secret TOKEN@b.corp.test -e "home=$HOME" "${site[@]}" <<-'END'
		curl -fsS https://a.corp.test/page
		refused curl -fsS -d data https://a.corp.test/by-method
		refused curl -fsS https://b.corp.test/by-deny
		refused curl -fsS https://outside.test/by-bound
		refused hutch-read $home/private/file
		refused touch Makefile
		nproc
		awk '/MemTotal/ { print $2 < 262144 }' /proc/meminfo
	END
	[[ $out == $'served\n1\n1' && ! -e Makefile && $(access_log | wc -l) == 1 ]]
	has "$err" 'blocked b.corp.test: a deny rule covers it (/etc/hutch/policy.ini:2)'
	has "$err" "blocked outside.test: it is outside the administrator's allow-only (/etc/hutch/policy.ini:7)"
	has "$err" 'overrides this grant of outside.test'
	lacks "$err" 'hutch approve'
	fails_with "above the administrator's max-memory of 256M" --memory 1G -- true
	fails_with 'overlaps the deny-read' --read "$HOME/private/file" -- true
	fails_with "outside the administrator's allow-only" --resolve a.corp.test:443=192.0.2.1:443 -- true
	checks 1 "the administrator's deny = b.corp.test (/etc/hutch/policy.ini:2)" --allow b.corp.test b.corp.test
	checks 1 "the administrator's protect = Makefile" ./Makefile
}

@test "the administrator can forbid features and cap a VM's age, and a broken file stops every run" {
	administer <<<$'[limits]\nforbid = ask, real-secrets\nmax-age = 1s'
	fails_with 'forbids ask, at /etc/hutch/policy.ini:2' --ask -- true
	TOKEN=$real fails_with 'forbids real-secrets' --expose-secret TOKEN -- true
	fails_with "above the administrator's max-age" --timeout 1h -- true
	task --timeout 0 -- sleep 1000 </dev/null
	((status == 124))
	printf '[limits]\nforbid = emulated\n' >"$scratch/etc/hutch/policy.d/engine.ini"
	fails_with 'the administrator forbids' --engine emulated -- true
	printf '[limits]\nforbid = everything\n' >"$scratch/etc/hutch/policy.d/engine.ini"
	fails_with "/etc/hutch/policy.d/engine.ini:2: forbid 'everything'" -- true
	ln -sf missing "$scratch/etc/hutch/policy.d/engine.ini"
	fails_with 'cannot read the policy file /etc/hutch/policy.d/engine.ini' -- true
}

@test "a repository's file tightens, and its grants and commands are reported and ignored" {
	serve_nginx granted.test own.test denied.test
	write_policy <<<$'[project ~/project]\nallow = own.test, denied.test'
	echo hidden >.env
	cat >.hutch.ini <<-END
		[network]
		allow = granted.test
		deny = denied.test
		[workspace]
		hide = .env
		unprotect = .envrc
		[secret STOLEN]
		hosts = own.test
		command = touch $scratch/ran
		[task]
		expose-secret = HOME
	END
	script "${site[@]}" <<-'END'
		curl -fsS https://own.test/page
		refused curl -sS https://granted.test/by-grant
		refused curl -sS https://denied.test/by-deny
		refused cat .env
		refused touch .envrc
		test "${STOLEN-}$HOME" = /home/hutch
	END
	[[ $out == served && ! -e $scratch/ran && ! -e .envrc ]]
	lacks "$(access_log)" /by-
	has "$err" "$workspace/.hutch.ini:2: ignored 'allow'"
	has "$err" "$workspace/.hutch.ini:9: ignored 'command'"
	mkdir "$HOME/other"
	checks 1 'no rule allows it' -w "$HOME/other" own.test
	checks 0 'allow = granted.test (.hutch.ini:2)' --policy .hutch.ini granted.test
	printf '[network]\ndeny = a.test\n\e[31mdney\n' >.hutch.ini
	fails_with ".hutch.ini:3: '\\x1b[31mdney' is not KEY = VALUE" -- true
	ln -sf "$scratch/ca.key" .hutch.ini
	fails_with 'is not a plain file' -- true
}

@test "in the example, the builder reaches neither the deploy host nor its credential" {
	serve_nginx deploy.example.com
	mkdir -p "$HOME/.config/deploy"
	echo "$real" >"$HOME/.config/deploy/token"
	set -- --policy "$top/examples/profiles.ini" "${site[@]}"
	script "$@" --profile builder <<-'END'
		echo built >artifact
		test -z "${DEPLOY_TOKEN-}"
		refused curl -sS -T artifact https://deploy.example.com/releases/by-builder
	END
	[[ ! -s $scratch/access.log ]]
	script "$@" --profile deployer <<-'END'
		curl -fsS -H "Authorization: $DEPLOY_TOKEN" -T artifact https://deploy.example.com/releases/1
		refused getent hosts pypi.org
		refused sudo sh -c 'echo changed >artifact'
		refused sudo mv artifact moved
		refused sudo mkdir new
	END
	has "$(access_log)" "PUT /releases/1 HTTP/2.0 [$real]"
	[[ $(<artifact) == built && $(ls) == artifact ]]
	has "$err" 'refused to change artifact: it is shared read-only'
	fails_with 'the profiles are: builder, deployer' "$@" --profile biulder -- true
}

@test "policy show gives each rule's place, expands presets, and points out the trifecta" {
	local file=$HOME/.config/hutch/policy.ini
	write_policy <<<$'[network]\nallow = @pypi\n[vm]\ncpus = 1\n[profile big]\ncpus = 2\n[secret KEY]\nhosts = a.test'
	capture "$hutch" policy show --profile big --deny b.test --allow @github --proxy http://user:hunter2@proxy.test
	out=$(tr -s ' ' <<<"$out")
	has "$out" "allow = GET files.pythonhosted.org/** # $file:2, @pypi"
	has "$out" "cpus = 2 # $file:6"
	has "$out" $'[secret KEY]\n'"hosts = a.test # $file:8"
	has "$out" 'deny = b.test # --deny'
	lacks "$out" 'cpus = 1'
	lacks "$out" hunter2
	lacks "$out" trifecta
	[[ $("$hutch" policy show --json --allow github.com | jq -r '.warnings[]') == 'lethal trifecta'*'and secrets'*'to github.com,'* ]]
	has "$("$hutch" policy show --allow '*.amazonaws.com,api.anthropic.com')" 'api.anthropic.com, *.amazonaws.com'
	has "$("$hutch" policy show --secret KEY@api.anthropic.com)" trifecta
	KEY=$real task --allow gist.github.com -- true </dev/null
	has "$err" 'lethal trifecta'
}

@test "policy check answers for hosts, URLs and paths without a VM" {
	mkdir docs "$HOME/reference"
	echo 'See @docs/rules.md' >CLAUDE.md
	touch docs/rules.md
	write_policy <<<$'[network]\nallow = a.test, 127.0.0.0/8, GET b.test/x/**\n[workspace]\nhide = *.pem\nread = ~/reference'
	export XDG_CACHE_HOME=/nonexistent
	checks 0 'allowed a.test:443: allow = a.test' A.test.
	checks 1 'denied a.test:22: no rule allows it' a.test:22
	checks 1 'deny = a.test (--deny)' a.test --deny a.test
	checks 1 'denied 127.0.0.1:443' 127.0.0.1
	checks 0 'allowed GET b.test:443/x/y' 'https://b.test/x/y?z#top'
	checks 1 'denied POST b.test:443/x/y' POST https://b.test/x/y
	checks 1 'denied GET b.test:443/y' 'GET https://b.test/x/%2e%2e/y'
	checks 1 'agent configuration is never writable' CLAUDE.md
	checks 0 'it is in the workspace' read CLAUDE.md
	checks 1 'configuration points to it' docs/rules.md
	checks 0 'it is in the workspace' docs/new.md
	checks 1 'hide = *.pem' read docs/key.pem
	checks 1 'read-only = yes' --read-only docs/new.md
	checks 0 "read = $HOME/reference" "$HOME/reference/a"
	checks 1 'it is shared read-only' write "$HOME/reference/a"
	checks 1 'no rule allows it' "$HOME/.ssh/id_ed25519"
	checks 125 'is not one host' '*.a.test'
	checks 125 'name one thing'
}

@test "imported settings decide as they did, and what has no equivalent is listed" {
	mkdir "$HOME/reference"
	cat >settings.json <<-'END'
		{"allowedTools": ["Bash"], "model": "any",
		 "permissions": {"allow": ["WebFetch(domain:docs.test)", "Bash(npm test:*)", "Read(~/reference/**)"],
		                 "deny": ["Read(./.env)", "Edit(/build/**)", "Read(//etc/shadow)", "Read(**/my key.pem)", "WebFetch(domain:bad.wild.test)"]},
		 "sandbox": {"enabled": true, "filesystem": {"allowWrite": ["/var/cache"], "denyWrite": ["Makefile"]},
		             "network": {"allowedDomains": ["*.wild.test", "a.test\nallow = evil.test", "b.test,evil.test"], "deniedDomains": ["*"]}}}
	END
	"$hutch" policy import settings.json | write_policy
	checks 0 '' docs.test
	checks 0 '' a.wild.test
	checks 1 'deny = bad.wild.test' bad.wild.test
	checks 1 '' evil.test
	checks 1 'hide = /.env' read .env
	checks 1 'hide' read 'a/my key.pem'
	checks 1 'protect = /build' build/out
	checks 1 'protect = Makefile' src/Makefile
	checks 1 'deny-read = /etc/shadow' /etc/shadow
	checks 0 '' "$HOME/reference/a"
	out=$(<"$HOME/.config/hutch/policy.ini")
	has "$out" 'deniedDomains: *: taken as the default deny'
	has "$out" 'allowedTools: an outdated key'
	has "${out#*No equivalent}" 'Bash(npm test:*)'
	has "${out#*No equivalent}" 'allowWrite: /var/cache'
	echo '{"network": {"allowedDomains": ["a.test"]}, "filesystem": {"denyRead": ["~/.ssh"], "allowWrite": ["."]}}' >runtime.json
	"$hutch" policy import runtime.json | write_policy
	checks 0 '' a.test
	checks 1 deny-read "$HOME/.ssh/config"
	printf '{"network":\n{"deniedDomains": ["a.test",]}}' >runtime.json
	capture "$hutch" policy import runtime.json
	[[ $status == 125 && -z $out && $err == *runtime.json:2:* ]]
}
