"""search-memory.py PID TEXT...: prints yes or no for each text, by all that the process maps."""

import sys

texts = [text.encode() for text in sys.argv[2:]]
found = set()
with open(f"/proc/{sys.argv[1]}/smaps") as maps, open(f"/proc/{sys.argv[1]}/mem", "rb", 0) as memory:
    for line in maps:
        words = line.split()
        if "-" in words[0]:
            start, end = (int(number, 16) for number in words[0].split("-"))
            readable = words[1].startswith("r") and not words[-1].startswith(("[v", "anon_inode"))
        # QEMU reserves a gigabyte for its code, and so a part that was never touched is passed over.
        elif words[0] == "Rss:" and readable and int(words[1]) > 0:
            for offset in range(start, end, 1 << 24):
                memory.seek(offset)
                data = memory.read(min((1 << 24) + 4096, end - offset))
                found.update(text for text in texts if text in data)
                # The journal is mapped beyond the end of its file.
                if len(data) <= 1 << 24:
                    break
print(*("yes" if text in found else "no" for text in texts))
