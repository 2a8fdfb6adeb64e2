# shellcheck shell=bash
# shellcheck disable=SC2154 # helpers.bash sets the variables
# Repositories with Git LFS, and a server for them.

# After serve_nginx and serve_git. The objects of all repositories are in $scratch/lfs.
serve_lfs() {
	serve 9002 python3 "$top/tests/e2e/lfs.py" "$address" 9002 "$scratch/lfs"
}

# As make_repository, with all *.bin in LFS.
make_lfs_repository() {
	git lfs install --skip-repo
	echo '*.bin filter=lfs -text' >.gitattributes
	make_repository
}

# lfs_object FILE: where a repository keeps that content.
lfs_object() {
	sha256sum <"$1" | sed -E 's,((..)(..).{60}).*,.git/lfs/objects/\2/\3/\1,'
}

# is_pointer REVISION:PATH
is_pointer() {
	git cat-file blob "$1" | git lfs pointer --check --stdin
}
