#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; the helpers set the variables
load helpers
load servers

# Two keys that the servers take, both in the agent.
start_agent() {
	local name
	export SSH_AUTH_SOCK=$scratch/agent
	ssh-agent -D -a "$SSH_AUTH_SOCK" >/dev/null 3>&- &
	background+=("$!")
	await test -S "$SSH_AUTH_SOCK"
	for name in named other; do
		ssh-keygen -q -N '' -t ed25519 -f "$scratch/$name"
		ssh-add -q "$scratch/$name"
		cat "$scratch/$name.pub" >>"$scratch/authorized"
	done
}

@test "git pushes over ssh with a named key to named hosts, and the agent does nothing else" {
	local port type routes=()
	start_agent
	for port in 2201:ed25519 2202:ecdsa 2203:rsa 2204:ed25519; do
		type=${port#*:} port=${port%:*}
		serve_sshd "$port" "$type"
		routes+=(--resolve "ssh.test:$port=$address:$port")
	done
	ssh-keygen -q -H -f "$HOME/.ssh/known_hosts" 2>/dev/null
	git init -q --bare -b main "$scratch/shop.git"
	cp "$scratch"/{named,other}.pub .
	make_repository
	script --ssh-key "$scratch/named" --ssh-host ssh.test:2201,ssh.test:2202,ssh.test:2203 --allow ssh.test:2204 "${routes[@]}" <<-'END'
		git push -q ssh://git@ssh.test:2201/~/shop.git main
		ssh -p 2202 git@ssh.test touch by-ecdsa
		ssh -p 2203 git@ssh.test touch by-rsa
		ssh-add -L | cut -d ' ' -f 2
		refused ssh -p 2204 -o StrictHostKeyChecking=no git@ssh.test touch by-host
		refused ssh-add -T other.pub
		refused ssh-keygen -Y sign -n git -f named.pub file
		refused ssh-add -D
	END
	[[ $(git -C "$scratch/shop.git" rev-parse main) == "$(git rev-parse main)" ]]
	[[ -e $scratch/by-ecdsa && -e $scratch/by-rsa && ! -e $scratch/by-host ]]
	[[ $out == "$(cut -d ' ' -f 2 named.pub)" && $(ssh-add -l | wc -l) == 2 ]]
	has "$err" "refused to have the ssh agent bind a session: that host's key is not one of an --ssh-host"
	has "$("$hutch" log)" "ssh.test:2201  key: $(ssh-keygen -lf named.pub | cut -d ' ' -f 2)"
}

@test "ssh needs an agent, a key and a known host, and says which is missing" {
	fails_with 'go together' --ssh-host ssh.test -- true
	fails_with 'leads to no agent' --ssh-host ssh.test --ssh-key "$scratch/named" -- true
	start_agent
	fails_with 'cannot read the public key' --ssh-host ssh.test --ssh-key "$scratch/missing" -- true
	fails_with 'known_hosts has no key for ssh.test' --ssh-host ssh.test --ssh-key "$scratch/named.pub" -- true
}
