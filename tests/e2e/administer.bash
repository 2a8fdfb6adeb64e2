# shellcheck shell=bash
# shellcheck disable=SC2034,SC2154 # the helpers set and use the variables

# From here on hutch sees standard input as /etc/hutch/policy.ini, in a namespace of its own.
administer() {
	mkdir -p "$scratch"/{etc/hutch/policy.d,host-etc}
	cat >"$scratch/etc/hutch/policy.ini"
	find /etc -mindepth 1 -maxdepth 1 ! -name hutch -printf "$scratch/host-etc/%f\0" | xargs -0 ln -sft "$scratch/etc"
	cat >"$scratch/hutch" <<-END
		#!/bin/sh
		exec unshare --map-root-user --mount sh -c 'mount --rbind /etc $scratch/host-etc &&
			mount --bind $scratch/etc /etc && exec "\$@"' - $top/build/hutch "\$@"
	END
	chmod +x "$scratch/hutch"
	hutch=$scratch/hutch
}
