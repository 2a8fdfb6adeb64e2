"""undo_property.py whole|killed|interrupted FIRST-SEED COUNT HUTCH [OPTION...]

For each seed: fills a folder at random, has the stand-in guest change it at random, undoes that, and
compares. "killed" first kills one of the run's processes at a random moment, and "interrupted" one of
the undo's. Prints how many rounds had something to undo, and how many kills came before the end.
"""
import os
import pathlib
import random
import re
import select
import signal
import stat
import subprocess
import sys
import time

NAMES = ["a", "b", "c", "node_modules"]
SIZES = [0, 1, 100, 100, 5000, 70000, 200000]


def pick_path(chance):
    return "/".join(chance.choice(NAMES) for _ in range(chance.choice([1, 1, 2, 2, 3])))


def fill(chance):
    files = []
    for _ in range(50):
        path, kind = pick_path(chance), chance.random()
        try:
            if kind < 0.4:
                os.mkdir(path, chance.choice([0o755, 0o700, 0o1777]))
            elif kind < 0.8:
                with open(path, "xb") as file:
                    file.write(chance.randbytes(chance.choice(SIZES)))
                os.chmod(path, chance.choice([0o644, 0o755, 0o400]))
                os.utime(path, ns=(0, chance.randrange(10**18)))
                files.append(path)
            elif kind < 0.88:
                os.symlink(pick_path(chance), path)
            elif kind < 0.9:
                os.mkfifo(path)
            elif files:
                os.link(chance.choice(files), path)
        except OSError:
            pass


def make_script(chance, length):
    def step():
        one, two = pick_path(chance), pick_path(chance)
        return chance.choice([
            f"write {one} {chance.randrange(10**6)}", f"append {one} more", f"fill {one} {chance.choice(SIZES)}",
            f"truncate {one} {chance.choice(SIZES)}", f"touch {one}", f"rm {one}", f"rmdir {one}", f"mkdir {one}",
            f"mkdir {one}", f"mv {one} {two}", f"mv {one} {two}", f"exchange {one} {two}", f"link {one} {two}",
            f"symlink {two} {one}", f"chmod {chance.choice(['700', '755', '500'])} {one}",
        ])
    return "echo begun;" + ";".join("try " + step() for _ in range(length))


def describe(with_links=True):
    """Each path's type, mode, content, time, count of links, and first name."""
    tree, first_names = {}, {}

    def visit(path):
        status = os.lstat(path)
        mode, entry = status.st_mode, [oct(status.st_mode)]
        if stat.S_ISDIR(mode):
            for name in sorted(os.listdir(path)):
                visit(f"{path}/{name}")
        elif stat.S_ISLNK(mode):
            entry += [os.readlink(path), status.st_mtime_ns]
        elif stat.S_ISREG(mode):
            entry += [hash(pathlib.Path(path).read_bytes()), status.st_mtime_ns]
            entry += [status.st_nlink, first_names.setdefault(status.st_ino, path)] * with_links
        tree[path] = entry

    visit(".")
    return tree


def expect(wanted, what, with_links=True):
    found = describe(with_links)
    wrong = [f"{path}: {wanted.get(path)} became {found.get(path)}" for path in sorted({*wanted, *found})
             if wanted.get(path) != found.get(path)]
    assert not wrong, f"seed {seed}, {what}:\n" + "\n".join(wrong)


def children_of(pid):
    try:
        return [int(word) for word in pathlib.Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    except OSError:
        return []


def kill_one(process, chance, delay):
    """Kills it or a child, and waits until all of them have gone. Says whether that cut it short."""
    time.sleep(chance.random() * delay)
    family = []
    for pid in [process.pid, *children_of(process.pid)]:
        try:
            family.append(os.pidfd_open(pid))
        except ProcessLookupError:
            pass
    try:
        signal.pidfd_send_signal(chance.choice(family), signal.SIGKILL)
    except ProcessLookupError:
        pass
    process.communicate()
    for member in family:
        select.select([member], [], [])
        os.close(member)
    return process.returncode != 0


def undo(*words):
    done = subprocess.run([hutch, "undo", *words], capture_output=True, text=True)
    assert done.returncode == 0, f"seed {seed}: {done.stderr}"
    return re.search(r"take that back: hutch undo (\S+)", done.stderr)


def play(chance):
    fill(chance)
    before = describe()
    run = subprocess.Popen([hutch, "run", "-q", *options, "--", make_script(chance, 2000 if mode == "killed" else 300)],
                           stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    run.stdout.readline()
    if mode == "killed":
        was_cut = kill_one(run, chance, 0.1)
    else:
        run.communicate()
        assert run.returncode == 0
        was_cut = False
    after = describe(False)
    if mode == "interrupted":
        was_cut = kill_one(subprocess.Popen([hutch, "undo"], stderr=subprocess.DEVNULL), chance, 0.03)
    back = undo()
    expect(before, "after the undo")
    if back and mode == "whole":
        undo(back[1])
        expect(after, "after undoing the undo", False)
        undo()
        expect({path: entry[:3] for path, entry in before.items()}, "after the second undo", False)
    return bool(back), was_cut


mode, first, count, hutch, *options = sys.argv[1:]
top, undone, cut = os.getcwd(), 0, 0
for seed in range(int(first), int(first) + int(count)):
    os.mkdir(f"{top}/{seed}")
    os.chdir(f"{top}/{seed}")
    did_undo, was_cut = play(random.Random(seed))
    undone, cut = undone + did_undo, cut + was_cut
print(undone, cut)
