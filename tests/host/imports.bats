#!/usr/bin/env bats
# shellcheck disable=SC2154 # the helpers set the variables
# Imports of large inputs.
load helpers

@test "an image keeps all of 40,000 names in one folder, with their content, kinds and links" {
	python3 - <<-'END'
		import io, tarfile
		with tarfile.open('many.tar', 'w', format=tarfile.GNU_FORMAT) as tar:
		    for i in range(40000):
		        entry, data = tarfile.TarInfo(f'flat/{i * 7919 % 40000}'), b''
		        if i % 1000 == 1:
		            entry.type, entry.linkname = tarfile.LNKTYPE, 'flat/0'
		        elif i % 1000 == 2:
		            entry.type, entry.linkname = tarfile.SYMTYPE, '0'
		        else:
		            data = f'{entry.name}\n'.encode() * (30000 if i == 3 else 1)
		        entry.size, entry.mode = len(data), 0o777 if entry.issym() else 0o644
		        tar.addfile(entry, io.BytesIO(data))
	END
	succeeds image import many.tar
	sqfs2tar "$HOME"/.local/share/hutch/images/sha256/*/root.sqfs >back.tar
	listing() {
		tar --numeric-owner -tvf "$1" | grep -v ^d | tr -s ' ' | sort
	}
	[[ $(listing back.tar | wc -l) == 40000 ]]
	cmp <(listing many.tar) <(listing back.tar)
	# Each file holds its own name.
	cmp <(tar -xOf back.tar | uniq) <(tar -tvf back.tar | awk '/^-/ { print $NF }')
	[[ $(tar -xOf back.tar | wc -c) == "$(tar -xOf many.tar | wc -c)" ]]
}

@test "a policy keeps each of 10,000 imported hosts once, and an empty file is called that" {
	hosts() {
		jq -Rn '{network: {allowedDomains: [inputs | "host\(.).test"]}}' >settings.json
	}
	{ seq 10000 && seq 5000; } | hosts
	"$hutch" policy import settings.json | sed -n 's/^allow = //p' | cmp - <(seq -f 'host%g.test' 10000)
	seq 10001 | hosts
	refuses 'at most 10000 rules' policy import settings.json
	echo >settings.json
	refuses 'the file is empty' policy import settings.json
}
