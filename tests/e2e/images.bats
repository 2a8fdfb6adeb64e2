#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the guest expands what is quoted; the helpers set the variables
load helpers
load servers

names() {
	"$hutch" image ls --json | jq -r '.[].name' | xargs
}

@test "layers merge with their whiteouts, links, owners and capabilities, and the image's variables hold" {
	make_root getcap
	python3 "$top/tests/e2e/layers.py" "$scratch"
	save_image "$scratch/saved.tar" layered:1 "$scratch"/{root,lower,upper}.tar
	succeeds image import "$scratch/saved.tar"
	task --image layered:1 -- sh -c 'echo $(greet) $FROM_IMAGE $(id -un); getcap /opt/bin/greet; cd /data
		find . ! -type d 2>/dev/null | sort | xargs; cat first; stat -c "%h %u:%g %a" second private; test second -ef fourth' </dev/null
	((status == 0))
	[[ $out == 'hello yes hutch
/opt/bin/greet cap_net_raw=ep
./café ./first ./fourth ./opaque/inner/new ./out/escaped ./second ./third
replaced
3 7:8 4751
2 9:0 700' ]]
	[[ ! -e $scratch/escaped && ! -e $scratch/absolute ]]
}

@test "OCI archives, root tarballs and exports import, and an image without a shell runs" {
	make_root
	save_image "$scratch/saved.tar" base:1 "$scratch/root.tar"
	skopeo --tmpdir "$scratch" copy -q "docker-archive:$scratch/saved.tar" "oci-archive:$scratch/oci.tar"
	gzip "$scratch/saved.tar"
	succeeds image import "$scratch/saved.tar.gz"
	succeeds image import "$scratch/oci.tar" from/oci
	succeeds image export base:1 "$scratch/cache.tar"
	"$hutch" image ls --json >"$scratch/before"
	[[ $(jq -r '.[].id' "$scratch/before" | uniq | wc -l) == 1 ]]
	succeeds image rm base:1 from/oci
	[[ -z $(names) ]]
	succeeds image import "$scratch/cache.tar" restored
	[[ $("$hutch" image ls --json | jq '.[0].id') == "$(jq '.[0].id' "$scratch/before")" ]]

	find "$scratch/root/bin" -type l -delete
	rm -r "${scratch:?}/root/etc"
	tar -cJf "$scratch/bare.tar.xz" -C "$scratch/root" .
	succeeds image import "$scratch/bare.tar.xz"
	create dev --image bare
	echo copied >file
	succeeds cp file dev:/tmp
	succeeds exec dev -- busybox cat /tmp/file
	[[ $out == copied ]]
	refuses 'in use by the VM dev' image rm bare
	succeeds prune --all
	[[ $(names) == bare:latest ]]
}

@test "a hostile or broken archive is refused with its cause, and leaves nothing" {
	python3 "$top/tests/e2e/layers.py" "$scratch"
	refuses 'leads upwards' image import "$scratch/upwards.tar"
	refuses 'no file of its own' image import "$scratch/stranger.tar"
	gzip -k "$scratch/large.tar"
	refuses 'more than 2 MiB; raise --max-size' image import --max-size 2M "$scratch/large.tar.gz"
	truncate -s 1M "$scratch/large.tar"
	refuses 'it is damaged' image import "$scratch/large.tar"
	refuses 'is not a tar file' image import "$top/tests/e2e/layers.py"
	refuses "is not an image's name" image import "$scratch/lower.tar" ../up
	[[ -z $(find "$HOME/.local/share/hutch" ! -type d) ]]
	succeeds image import "$scratch/lower.tar"
	save_image "$scratch/claim.tar" lower:latest "$scratch/lower.tar"
	refuses 'lower:latest, which is taken' image import "$scratch/claim.tar"
	sed -i 's/"version": 1/"version": 3/' "$HOME"/.local/share/hutch/images/sha256/*/image.json
	fails_with 'use a newer hutch' --image lower -- true
}

# bats test_tags=arm64
@test "an image for the other architecture is refused, however it comes" {
	local -A others=([amd64]=arm64 [arm64]=amd64) machines=([amd64]='\x3e' [arm64]='\xb7')
	local -A abouts=([amd64]='{"version": 1, "environment": []}' [arm64]='{"version": 1, "environment": [], "architecture": "arm64"}')
	local other=${others[$debian_arch]} data=$HOME/.local/share/hutch message
	message="is for linux/$other, and this host runs linux/$debian_arch"
	install -D /bin/true bin/sh
	tar -cf own.tar bin
	ARCHITECTURE=$other save_image saved.tar other:1 own.tar
	refuses "$message" image import saved.tar
	printf %b "${machines[$other]}" | dd of=bin/sh bs=1 seek=18 conv=notrunc
	tar -cf bare.tar bin
	refuses '/bin/sh is for another architecture' image import bare.tar

	# As if the home folder had been copied from another machine, and then an export.
	succeeds image import own.tar
	create dev --image own
	[[ $(<"$data/vms/dev/state/image.json") == "${abouts[$debian_arch]}" ]]
	echo "${abouts[$other]}" | tee "$data"/{images/sha256/*,vms/dev/state}/image.json
	fails_with "$message" --image own -- true
	refuses "$message" exec dev -- true
	tar -cf exported.tar -C "$data/vms/dev/state" image.json root.sqfs
	succeeds rm dev
	succeeds image rm own
	refuses "$message" image import exported.tar
	[[ -z $(find "$data" ! -type d) ]]
}

@test "an image is pulled on first use with skopeo's login, twice at once too, and is not removed in use" {
	local reference=$address:5000/base other
	make_root
	perl -e 'print "user:", crypt("word", q($2b$04$) . "a" x 21 . "e")' >"$scratch/passwords"
	serve_images REGISTRY_AUTH=htpasswd REGISTRY_AUTH_HTPASSWD_REALM=test "REGISTRY_AUTH_HTPASSWD_PATH=$scratch/passwords"
	export REGISTRY_AUTH_FILE=$HOME/auth.json
	refuses "'skopeo login'" image pull "$reference"
	skopeo login --tls-verify=false -u user -p word "$address:5000"
	"$hutch" image pull "$reference" 3>&- &
	other=$!
	start_task --image "$reference" -- sh -c 'touch ready; until test -e go; do sleep 0.2; done; echo $FROM_IMAGE'
	wait "$other"
	[[ $(names) == "$reference:latest" ]]
	refuses 'in use by a running task' image rm "$reference"
	touch go
	finish_task
	[[ $out == yes ]]
	has "$err" "pulling $reference:latest"
	succeeds image rm "$reference"
	[[ -z $(find "$HOME/.local/share/hutch" ! -type d) ]]
}

@test "an image that is pinned by its digest is pulled, whatever its tag" {
	local name=$address:5000/base digest
	make_root
	serve_images
	digest=$(skopeo inspect --tls-verify=false --format '{{.Digest}}' "docker://$name")
	succeeds image pull "$name@$digest"
	succeeds image pull "$name:moved@$digest"
	refuses 'could not pull it' image pull "$name:latest@sha256:$(printf %064d 0)"
	[[ $(names) == *"$name:moved@$digest"* && $("$hutch" image ls --json | jq -r '.[].id' | uniq | wc -l) == 1 ]]
}

@test "the store survives kill -9 and a full disk" {
	local delay
	make_root
	head -c 30M /dev/urandom >"$scratch/root/noise"
	tar -cf "$scratch/noisy.tar" -C "$scratch/root" .
	for delay in 0.01 0.03 0.06 0.1 0.15 0.2; do
		timeout -s KILL "$delay" "$hutch" image import "$scratch/noisy.tar" || true
		[[ $(names) =~ ^(noisy:latest)?$ ]]
	done
	succeeds image import "$scratch/noisy.tar"
	task --image noisy -- sha256sum /noise </dev/null
	[[ $out == "$(sha256sum <"$scratch/root/noise" | cut -c -64)"* ]]
	succeeds prune
	[[ -z $(ls "$HOME/.local/share/hutch/images/work") && $(names) == noisy:latest ]]
	mkdir "$scratch/small"
	XDG_DATA_HOME=$scratch/small capture unshare --map-root-user --mount sh -c 'mount -t tmpfs -o size=10m small $0/small
		$1 image import $0/noisy.tar; $1 image import $0/root.tar && $1 image ls' "$scratch" "$hutch"
	has "$err" 'if the disk is full, make room'
	has "$out" root:latest
	lacks "$out" noisy
}

@test "a set-up script runs once and is kept as an image, until it changes" {
	make_root
	save_image "$scratch/saved.tar" base:1 "$scratch/root.tar"
	succeeds image import "$scratch/saved.tar"
	echo 'echo noise; echo run >>runs; id -un >~/by' >setup.sh
	echo private >file
	set -- --image base:1 --setup setup.sh -- sh -c 'echo $(cat ~/by) $FROM_IMAGE'
	task "$@" </dev/null
	task "$@" </dev/null
	[[ $out == 'hutch yes' && $(wc -l <runs) == 1 ]]
	capture rdsquashfs --describe "$HOME"/.local/share/hutch/images/names/setup*/layer-1.sqfs
	has "$out" home/hutch/by
	lacks "$out" project/file
	lacks "$out" bin/busybox
	echo 'exit 3' >>setup.sh
	fails_with 'ended with status 3' "$@"
	succeeds prune --dry-run
	has "$out" 'the image setup/'
	succeeds image rm base:1
	task --image "$(names)" -- sh -c 'cat ~/by' </dev/null
	[[ $out == hutch ]]
	succeeds prune
	[[ -z $(names) ]]
}

@test "a set-up stores only what it changed, removals and moves too, and exports whole" {
	local name look='cd /usr/share; ls -d misc zoneinfo/Europe 2>/dev/null; ls EU/Paris zoneinfo/Asia; cd /opt
		stat -c "%h %u:%g %a %F" .wh.file other pipe "$(printf "\377 \303\251")"; readlink link; cat second'
	cat >setup.sh <<-'END'
		cd /usr/share
		sudo sh -ec 'rm -r misc zoneinfo/Asia; mv zoneinfo/Europe EU; mkdir zoneinfo/Asia; touch zoneinfo/Asia/new; cd /opt
			head -c 1M /dev/urandom >.wh.file; ln .wh.file other; chown 7:8 other; chmod 4751 other; mkfifo pipe
			touch "$(printf "\377 \303\251")"; ln -s "$(printf %0200d 0)" link'
		(while :; do echo more >>~/growing; done &)
	END
	task --setup setup.sh -- true </dev/null
	lacks "$err" tar:
	(($(du -sk "$HOME/.local/share/hutch" | cut -f 1) < 1200))
	name=$(names)
	echo 'echo stacked >/opt/second' >second.sh
	task --image "$name" --root --setup second.sh -- true </dev/null
	succeeds image rm "$name"
	succeeds image export "$(names)" "$scratch/whole.tar"
	succeeds image import "$scratch/whole.tar" whole
	sed -i 's/"base": "/&older-/' "$HOME"/.local/share/hutch/images/sha256/*/image.json
	fails_with 'default image of another hutch' --image "$(names | cut -d ' ' -f 1)" -- true
	create dev --image whole
	succeeds exec dev -- sh -c "$look" </dev/null
	[[ $out == "EU/Paris

zoneinfo/Asia:
new
2 7:8 4751 regular file
2 7:8 4751 regular file
1 0:0 644 fifo
1 0:0 644 regular empty file
$(printf %0200d 0)
stacked" ]]
}
