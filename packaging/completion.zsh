#compdef hutch
local -a candidates
candidates=(${(f)"$(${${commands[hutch]:A}:h:h}/lib/hutch/complete "${(@)words[2,CURRENT]}")"})
if (($#candidates)); then
	compadd -a candidates
else
	_files
fi
