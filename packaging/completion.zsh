#compdef hutch
local -a candidates
candidates=(${(f)"$('@PREFIX@/lib/hutch/complete' "${(@)words[2,CURRENT]}")"})
if (($#candidates)); then
	compadd -a candidates
else
	_files
fi
