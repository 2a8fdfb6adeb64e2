"""layers.py FOLDER: writes the layers that the tests of images need, which tar could make only as root."""

import io
import struct
import sys
import tarfile


def write(name, *members):
    with tarfile.open(f"{sys.argv[1]}/{name}.tar", "w", format=tarfile.PAX_FORMAT, encoding="utf-8") as tar:
        for path, content, properties in members:
            info = tarfile.TarInfo(path)
            info.size, info.mode = len(content), 0o755
            for key, value in properties.items():
                setattr(info, key, value)
            tar.addfile(info, io.BytesIO(content))


def file(path, content=b"", **properties):
    return path, content, properties


def link(path, target, kind=tarfile.LNKTYPE):
    return file(path, type=kind, linkname=target)


net_raw = struct.pack("<5I", 0x02000001, 1 << 13, 0, 0, 0).decode()
write(
    "lower",
    file("data/gone"),
    file("data/opaque/old"),
    file("data/opaque/inner/old"),
    file("data/first", b"linked\n", uid=7, gid=8, mode=0o4751),
    link("data/second", "data/first"),
    link("data/third", "data/first"),
    file("data/café"),
    file("data/private", type=tarfile.DIRTYPE, uid=9, mode=0o700),
    file("opt/bin/greet", b"#!/bin/sh\necho hello\n", pax_headers={"SCHILY.xattr.security.capability": net_raw}),
    link("data/out", sys.argv[1], tarfile.SYMTYPE),
)
write(
    "upper",
    file("data/.wh.gone"),
    file("data/opaque/inner/new"),
    file("data/opaque/.wh..wh..opq"),
    file("data/first", b"replaced\n"),
    link("data/fourth", "data/second"),
    file("data/out/escaped"),
    file(f"{sys.argv[1]}/absolute"),
)
write("upwards", file("bin/../../../../escaped"))
write("stranger", link("bin/passwd", "/etc/passwd"))
write("large", file("bin/zeros", bytes(3 << 20)))
