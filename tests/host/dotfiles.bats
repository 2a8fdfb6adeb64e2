#!/usr/bin/env bats
# shellcheck disable=SC2154,SC2088 # the helpers set the variables, and hutch expands the ~
# Which dotfiles are shown. e2e/sharing.bats has them in a real guest.
load helpers

@test "a dotfile is shown read-only in any spelling, and through a symlink" {
	mkdir -p "$HOME"/{dotfiles,.config/tool}
	echo linked >"$HOME/dotfiles/vimrc"
	ln -s dotfiles/vimrc "$HOME/.vimrc"
	echo inner >"$HOME/.config/tool/settings"
	local spelling
	for spelling in .vimrc ./.vimrc '~/.vimrc' "$HOME/.vimrc"; do
		script --dotfile "$spelling" <<<'read /home/hutch/.vimrc; refused write /home/hutch/.vimrc x'
		[[ $out == linked* ]]
	done
	write_policy <<<$'[workspace]\ndotfile = .config/tool/, ~/.config/tool/settings'
	script <<<'read /home/hutch/.config/tool/settings; refused read /home/hutch/.vimrc'
	[[ $out == inner* && $(<"$HOME/.vimrc") == linked ]]
	succeeds policy check read "$HOME/.config/tool/settings"
	has "$out" 'dotfile = .config/tool/'
	ln -s ../../dotfiles/vimrc "$HOME/.config/tool/more"
	script <<<true
	has "$err" '~/.config/tool/more is a symlink out of that folder'
	fails_with 'within your home folder' --dotfile /etc/hostname -- true
	fails_with 'within your home folder' --dotfile '~' -- true
	fails_with 'No such file' --dotfile .missing -- true
	fails_with 'overlaps the deny-read' --dotfile .vimrc --deny-read "$HOME/dotfiles" -- true
}

@test "no dotfile shows well-known credentials, hutch's own files, or what a task chose" {
	mkdir -p "$HOME"/{.ssh,.aws,.local/share/hutch}
	touch "$HOME"/{.ssh/id_ed25519,.ssh/config,.aws/credentials,.aws/config,.npmrc}
	ln -s .aws/credentials "$HOME/.innocent"
	local name
	for name in .ssh .ssh/id_ed25519 .aws .innocent; do
		fails_with 'would show the credentials in' --dotfile "$name" -- true
	done
	fails_with "hutch's own policy or state" --dotfile .local -- true
	script --dotfile .ssh/config --dotfile .aws/config --dotfile .npmrc <<<'read /home/hutch/.aws/config'
	has "$err" 'the task can read ~/.npmrc, with any token in it'
	echo secret >.env
	ln -s .env vimrc
	ln -s project/vimrc "$HOME/.vimrc"
	script --dotfile .vimrc --hide .env <<<'refused read /home/hutch/.vimrc'
	has "$err" 'left out the dotfile ~/.vimrc: it leads into the workspace'
}

@test "an agent's preset keeps its places from a dotfile" {
	mkdir "$HOME/.claude"
	touch "$HOME"/.claude/{settings.json,keybindings.json}
	ANTHROPIC_API_KEY=a-real-value-of-some-length succeeds policy show --agent claude \
		--dotfile .claude/settings.json --dotfile .claude/keybindings.json
	has "$err" "left out the dotfile ~/.claude/settings.json: the agent's preset"
	lacks "$err" keybindings
}
