"""oci.py FILE ENTRY...: writes an OCI archive whose index has those entries.

An entry is OS/ARCHITECTURE[/VARIANT], which the image also has in its variable PLATFORM, with any of:
+absent (listed but not saved), +saved (in Docker's manifest.json too), +signed (it has a referrer), +WORD (it differs).
"""

import hashlib
import io
import json
import sys
import tarfile

TYPE = "application/vnd.oci.image."
members = {"oci-layout": b'{"imageLayoutVersion": "1.0.0"}'}


def pack(files):
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode="w") as tar:
        for name, content in files.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            tar.addfile(info, io.BytesIO(content))
    return output.getvalue()


def path(descriptor):
    return "blobs/" + descriptor["digest"].replace(":", "/")


def store(kind, content):
    data = content if isinstance(content, bytes) else json.dumps(content).encode()
    descriptor = {"mediaType": TYPE + kind, "digest": "sha256:" + hashlib.sha256(data).hexdigest(), "size": len(data)}
    members[path(descriptor)] = data
    return descriptor


index, saved = [], []
for entry in sys.argv[2:]:
    name, *marks = entry.split("+")
    platform = dict(zip(("os", "architecture", "variant"), name.split("/")))
    layer = store("layer.v1.tar", pack({"etc/entry": entry.encode()}))
    config = store("config.v1+json", {**platform, "config": {"Env": ["PLATFORM=" + name]}})
    image = store("manifest.v1+json", {"schemaVersion": 2, "config": config, "layers": [layer]})
    index.append({**image, "platform": platform})
    if "absent" in marks:
        del members[path(image)]
    if "saved" in marks:
        saved.append({"Config": path(config), "Layers": [path(layer)]})
        members["manifest.json"] = json.dumps(saved).encode()
    if "signed" in marks:
        index.append(store("manifest.v1+json", {"schemaVersion": 2, "config": config, "layers": [], "subject": image}))
members["index.json"] = json.dumps({"schemaVersion": 2, "manifests": index}).encode()
with open(sys.argv[1], "wb") as file:
    file.write(pack(members))
