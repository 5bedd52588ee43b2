"""A disk under the server that fails on demand, and forgets whatever was not synced."""

import contextlib
import os
import re
import socket
import stat
import subprocess
import threading
from pathlib import Path

SECTOR = 512


def kind_of(path):
    """A path below the disk's root, without what differs from one run to the next."""
    return re.sub(r"(?<=tables/).+|\d{10}|(?<=\.)\w{6}$", "*", path)


class Hook:
    """Calls on_call(call, path) before each of the server's calls below `root`. That returns an errno, or None."""

    def __init__(self, root, scratch):
        self.root, self.on_call = root, lambda call, path: None
        library, address = scratch / "disk_hook.so", str(scratch / "disk.socket")
        source = Path(__file__).with_name("disk_hook.c")
        subprocess.run(["gcc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", library, source], check=True)
        sanitizer = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
        self.wrapper = "env", f"LD_PRELOAD={library}", f"DISK_ROOT={root}", f"DISK_SOCKET={address}"
        self.wrapper += (f"ASAN_OPTIONS={sanitizer}",)
        self.listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.listener.bind(address)
        self.listener.listen()
        self.thread = threading.Thread(target=self.serve)
        self.thread.start()

    def serve(self):
        while True:
            try:
                caller, _ = self.listener.accept()
            except OSError:
                return
            with caller, contextlib.suppress(ConnectionError):
                if message := caller.recv(8192).decode():
                    call, path = message.split(" ", 1)
                    caller.send(bytes([self.on_call(call, os.path.relpath(path, self.root)) or 0]))

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.thread.join()
        self.listener.close()


class History:
    """What was in the page cache at each moment, and which file or directory was then synced."""

    def __init__(self, root):
        self.root, self.moments = root, []
        self.descriptors = {}  # which keep inodes' numbers from being used again
        self.lock = threading.Lock()

    def look(self, path, cache, inodes):
        """Adds a file's bytes, or a directory's {name: inode}, to the cache."""
        descriptor = os.open(path, os.O_RDONLY)
        status = os.fstat(descriptor)
        if self.descriptors.setdefault(status.st_ino, descriptor) != descriptor:
            os.close(descriptor)
        if stat.S_ISDIR(status.st_mode):
            names = cache[status.st_ino] = {}
            for child in path.iterdir():
                if child.name not in ("catalog.db-shm", "reserve"):  # which hold nothing
                    with contextlib.suppress(FileNotFoundError):
                        names[child.name] = self.look(child, cache, inodes)
        else:
            cache[status.st_ino] = os.pread(self.descriptors[status.st_ino], status.st_size, 0)
        inodes[os.path.relpath(path, self.root)] = status.st_ino
        return status.st_ino

    def record(self, promises, synced=None):
        with self.lock:
            cache, inodes = {}, {}
            self.top = self.look(self.root, cache, inodes)
            self.moments.append((cache, promises, synced, inodes.get(synced)))

    def close(self):
        for descriptor in self.descriptors.values():
            os.close(descriptor)

    def kinds_of_sync(self):
        return sorted({kind_of(synced) for _, _, synced, _ in self.moments if synced})

    def power_cuts(self, without=None):
        """Yields (disk, cache, promises) just before each sync, as if those of one kind were never made."""
        disk = {}
        for cache, promises, synced, inode in self.moments:
            yield dict(disk), cache, promises
            if inode and kind_of(synced) != without:
                disk[inode] = cache[inode]

    def image(self, disk, cache, chance=None):
        """{path: bytes, or None for a directory}. With `chance`, some unsynced names and sectors survive."""

        def tear(old, new):
            size = chance.choice([len(old), len(new), chance.randint(*sorted([len(old), len(new)]))])
            sectors = (
                chance.choice([old, new])[at : at + SECTOR].ljust(SECTOR, b"\0") for at in range(0, size, SECTOR)
            )
            return b"".join(sectors)[:size]

        def walk(inode, path):
            new = cache.get(inode, disk.get(inode, b""))
            old = disk.get(inode, type(new)())
            if isinstance(new, bytes):
                yield path, tear(old, new) if chance and old != new else old
                return
            yield path, None
            for name in sorted(old | new):
                if child := (chance.choice([old, new, new]) if chance else old).get(name):
                    yield from walk(child, path / name)

        return dict(walk(self.top, Path()))
