"""Makes the files that the experiments work on. It runs outside the rig, where that is quick."""

from __future__ import annotations

import os
import random
import shutil
import subprocess
from pathlib import Path

from plan import Plan

FILES_PER_FOLDER = 20
FOLDERS_PER_FOLDER = 10
LONG_AGO = 1_600_000_000


def run(folder: Path, command: str) -> None:
    plain = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    subprocess.run(["sh", "-ec", command], cwd=folder, env=plain, check=True)


def make_tree(root: Path, count: int) -> None:
    """Like source code: small files, three folders deep."""
    sizes = random.Random(1)
    for number in range(count):
        leaf = number // FILES_PER_FOLDER
        middle = leaf // FOLDERS_PER_FOLDER
        path = root / f"part{middle // FOLDERS_PER_FOLDER}/module{middle}/unit{leaf}/file{number}.c"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"int f{number:06};\n" * sizes.randrange(10, 300))
        os.utime(path, (LONG_AGO, LONG_AGO))


def make_repository(archive: Path, count: int) -> None:
    """Its index holds for any copy, so git status reads no file in any guest."""
    root = archive.with_suffix("")
    make_tree(root, count)
    run(root, f"""
        git init -q -b main --template=
        git config core.checkStat minimal
        git config core.trustctime false
        git -c core.bigFileThreshold=1 add .
        git -c user.name=bench -c user.email=bench@example.test -c gc.auto=0 commit -qm files
        git repack -adq --window=0
        tar -cf ../{archive.name} .""")
    shutil.rmtree(root)


def main() -> None:
    plan = Plan()
    if "starts" in plan.experiments:
        make_repository(plan.fixtures / "full.tar", 20000)
    if {"status", "scale_files", "copy"} & set(plan.experiments):
        make_repository(plan.fixtures / "large.tar", plan.status_files)
        make_repository(plan.fixtures / "small.tar", plan.status_files // 10)
    if {"trees", "undo", "copy"} & set(plan.experiments):
        make_tree(plan.fixtures / "tree", plan.tree_files)
        run(plan.fixtures, "tar -cf tree.tar -C tree .")
    run(plan.fixtures, """
        openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
            -subj /CN=bench -addext 'subjectAltName=DNS:passed.test,DNS:intercepted.test' \
            -keyout server.key -out server.pem 2>/dev/null""")


if __name__ == "__main__":
    main()
