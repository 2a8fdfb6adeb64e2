#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; helpers.bash sets the variables
# A preset of the user's own, whose agent is a shell. tests/agents has the real ones.
load helpers
load servers

# For the guest.
refused='refused() { if "$@"; then echo "not refused: $*" >&2; exit 99; fi; }; '

@test "a preset installs without workspace or secret, brokers its key, and keeps only transcripts" {
	local kept
	write_preset
	serve_nginx api.test other.test
	mkdir -p "$HOME/.toy/skills"
	echo mine | tee "$HOME"/.toy/{TOY.md,skills/one,credentials}
	touch private-file
	export TOY_KEY=$real
	# The host's own copy of the agent, among lent programs.
	install -D /bin/false "$HOME/lent/toy"
	task "${site[@]}" --allow api.test --env PRIVATE=1 --tool "$HOME/lent" toy -c "$refused"'
		[[ $- == *e* && $(id -u) != 0 && $TOY_KEY == hutch_* ]]
		cat /opt/hutch-agent/builder
		curl -fsS -H "Authorization: Bearer $TOY_KEY" https://api.test/page
		refused curl -s https://other.test/page
		hutch-refusals | grep "refused a connection to other.test"
		cd ~/.toy
		grep -q hooks settings.json && [[ ! -s TOY.md && -z $(ls skills) && ! -e credentials ]]
		sudo mount -o remount,rw settings.json
		for file in settings.json TOY.md hooks/new skills/new chats/MEMORY.md; do refused sudo touch $file; done
		refused ln -s /etc chats/link.jsonl
		mkdir chats/day && echo said >chats/day/one.jsonl && echo token >state
		refused mv chats/day/one.jsonl chats/day/settings.json'
	((status == 0))
	has "$err" 'installing toy'
	has "$err" 'only transcripts are kept there'
	has "$out" 'no network'
	[[ $out != *@(TOY_KEY|PRIVATE|private-file)* ]]
	[[ $(access_log | wc -l) == 1 ]]
	has "$(access_log)" "Bearer $real"
	kept=$(find "$HOME/.local/share/hutch/transcripts" ! -type d)
	[[ $kept == */toy/*/day/one.jsonl && $(<"$kept") == said && ! -e $HOME/.toy/chats ]]

	TOY_URL=https://other.test/ task "${site[@]}" --my-instructions --no-agent-flags --read-only toy -c "$refused"'
		[[ $- != *e* ]] && set -e && cd ~/.toy
		[[ $(cat TOY.md skills/one chats/day/one.jsonl | xargs) == "mine mine said" && ! -e credentials && ! -e state ]]
		echo again >>chats/day/one.jsonl
		refused sudo touch TOY.md
		refused curl -s https://api.test/page
		curl -fsS -H "Authorization: Bearer $TOY_KEY" ${TOY_URL}page'
	[[ $status == 0 && $out == served ]]
	lacks "$err" installing
	grep -q again "$kept"

	mkdir ../other
	succeeds agent forget toy -w ../other
	[[ -e $kept ]]
	succeeds agent forget toy
	[[ ! -e $kept ]]
}

@test "an agent is pinned, and signs in to a long-lived VM unread, with its settings afresh at each start" {
	write_preset
	serve_nginx api.test
	succeeds agent install toy@1.2 "${machine[@]}"
	TOY_KEY=$real create dev --agent toy --sign-in --no-transcripts "${site[@]}"
	TOY_KEY=$real succeeds exec dev -- toy -c '
		[[ $(head -n 1 /opt/hutch-agent/builder) == 1.2 && -z ${TOY_KEY-} ]]
		curl -fsSv -H "Authorization: Bearer mine" https://api.test/page
		cd ~/.toy && echo token >credentials && mkdir chats && touch chats/one.jsonl
		sudo umount settings.json hooks && sudo rm -r settings.json hooks
		mkdir settings.json && ln -s /tmp hooks'
	has "$err" 'issuer: CN=authority'
	has "$(access_log)" 'Bearer mine'
	[[ ! -e $HOME/.local/share/hutch/transcripts ]]
	succeeds stop dev
	succeeds exec dev -- toy -c 'cd ~/.toy && cat credentials settings.json && ! touch hooks/new'
	[[ $out == $'token\n{"hooks": []}' ]]
}

@test "an agent is told of its sandbox and its refusals, and of nothing that is hidden" {
	write_preset
	serve_nginx api.test other.test
	sed -i 's,^flags.*,&\nnote = ~/.toy/skills/note.md\nbackground = updates.test,' "$preset/agent.ini"
	printf 'prefix = toy_\nheader = Authorization, x-api-key\n' >>"$preset/agent.ini"
	mkdir -p "$preset/skills/mine" "$HOME/.toy/skills"
	touch "$preset/skills/note.md"
	echo 'before {note} after' >"$preset/note.md"
	echo rhyme >"$HOME/.toy/skills/one"
	write_policy <<-END
		[workspace]
		protect = *.lock
		hide = merger-plans
		[secret TOY_KEY]
		command = echo $real
	END
	create dev --agent toy --my-instructions --allow 'POST hooks.test/unguessable,denied.test' --deny denied.test \
		--unprotect .envrc "${site[@]}"
	succeeds exec dev -- toy -c "$refused"'
		cat ~/.toy/skills/{note.md,mine/one}
		[[ $TOY_KEY == toy_hutch_* ]]
		curl -fsS -H "Authorization: Bearer $TOY_KEY" -H "X-Api-Key: $TOY_KEY" https://api.test/page
		refused curl -s https://updates.test/'
	[[ $out == 'before # Your sandbox'*'hosts: `api.test`'*'`hooks.test`'*'`CLAUDE.md`'*'`*.lock`'*$' after\nrhyme\nserved' ]]
	[[ $out != *@(merger|unguessable|denied.test|other.test|.envrc|$real)* ]]
	has "$(access_log)" "[Bearer $real] [$real]"
	lacks "$err" refused
	logged '.destination == "updates.test" and .denied and .background'

	succeeds update dev --allow other.test
	succeeds exec dev -- toy -c "$refused"'
		grep -q other.test ~/.toy/skills/note.md
		refused touch new.lock
		refused curl -s https://unlisted.test/
		hutch-refusals'
	[[ $out == *updates.test*'a change to new.lock (a --protect rule covers it)'*'with --allow unlisted.test' ]]
	succeeds log --suggest
	[[ $out == *unlisted.test* && $out != *updates.test* ]]
}
