"""Takes locks and uses SQLite, on the host or in a guest: locker.py FUNCTION ARGUMENT..."""
import errno, fcntl, os, signal, sqlite3, struct, sys, time

FLOCK = "hhqqi4x"


def await_file(name):
    while not os.path.exists(name):
        time.sleep(0.05)


def touch(name):
    open(name, "w").close()


def take(fd, kind, wait=False):
    if kind == "ofd":
        command = fcntl.F_OFD_SETLKW if wait else fcntl.F_OFD_SETLK
        fcntl.fcntl(fd, command, struct.pack(FLOCK, fcntl.F_WRLCK, 0, 0, 0, 0))
    else:
        call = fcntl.flock if kind == "flock" else fcntl.lockf
        call(fd, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))


def is_free(name, kind="posix"):
    with open(name, "r+") as file:
        try:
            take(file, kind)
        except BlockingIOError:
            return False
    return True


def probe(name, *kinds):
    print(*("free" if is_free(name, kind) else "taken" for kind in kinds))


def hold(name, kind, ready, until):
    with open(name, "r+") as file:
        take(file, kind, wait=True)
        touch(ready)
        await_file(until)


def count(name, kind, times, me, other):
    """Through one descriptor and at one size, so that only the lock can freshen the cache."""
    fd = os.open(name, os.O_RDWR)
    touch(me)
    await_file(other)
    for _ in range(int(times)):
        take(fd, kind, wait=True)
        os.pwrite(fd, b"%8d" % (int(os.pread(fd, 8, 0)) + 1), 0)
        (fcntl.flock if kind == "flock" else fcntl.lockf)(fd, fcntl.LOCK_UN)
        time.sleep(0.002)


def in_child(action):
    pid = os.fork()
    if not pid:
        os._exit(action() or 0)
    return pid


def status_of(pid):
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def semantics():
    """What POSIX promises among the processes of one system."""
    fd = os.open("shared", os.O_RDWR | os.O_CREAT)
    take(fd, "posix")

    def holder():
        found = fcntl.fcntl(fd, fcntl.F_GETLK, struct.pack(FLOCK, fcntl.F_RDLCK, 0, 5, 1, 0))
        return struct.unpack(FLOCK, found) != (fcntl.F_WRLCK, 0, 0, 0, os.getppid())

    def interrupted():
        signal.signal(signal.SIGALRM, lambda *_: os._exit(7))
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        take(fd, "posix", wait=True)

    assert status_of(in_child(holder)) == 0
    assert status_of(in_child(interrupted)) == 7
    os.close(os.open("shared", os.O_RDONLY))
    assert status_of(in_child(lambda: take(fd, "posix"))) == 0
    assert is_free("shared"), "the child's lock has outlived it"

    def cross(mine, theirs):
        fcntl.lockf(fd, fcntl.LOCK_EX, 1, mine)
        touch(f"has{mine}")
        await_file(f"has{theirs}")
        try:
            fcntl.lockf(fd, fcntl.LOCK_EX, 1, theirs)
        except OSError as error:
            return error.errno

    children = in_child(lambda: cross(0, 1)), in_child(lambda: cross(1, 0))
    assert sorted(map(status_of, children)) == [0, errno.EDEADLK]


def connect(name, timeout=300):
    return sqlite3.connect(name, timeout=float(timeout), isolation_level=None)


def create(name, mode):
    connect(name).executescript(f"pragma journal_mode={mode}; create table t (n, filler)")


def insert(db):
    db.execute("insert into t select count(*), randomblob(2000) from t")


def add(name, times, me, other, reconnect=""):
    db = connect(name)
    touch(me)
    await_file(other)
    for _ in range(int(times)):
        insert(db)
        if reconnect:
            db.close()
            db = connect(name)
        time.sleep(0.02)


def keep(name, ready, until):
    db = connect(name)
    insert(db)
    touch(ready)
    await_file(until)
    insert(db)
    db.close()


def attempt(name):
    try:
        insert(connect(name, 0.1))
        print("added")
    except sqlite3.OperationalError as error:
        print(error)


def check(name):
    db = connect(name)
    print(*db.execute("pragma integrity_check").fetchone(),
          *db.execute("select count(distinct n) from t").fetchone())


globals()[sys.argv[1]](*sys.argv[2:])
