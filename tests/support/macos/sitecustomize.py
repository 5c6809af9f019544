"""Makes this Python act as macOS's is documented to, in the ways that matter to us. `tox -e macos` loads it.

kqueue and poll never report the end of a named pipe, there is no /proc, and there are no namespaces. psutil, which has
its own code for macOS, is still let into /proc.
"""

import array
import fcntl
import os
import selectors
import shutil
import stat
import sys
import termios
import time

_ANONYMOUS_PIPES = os.fstat(os.pipe()[0]).st_dev
_which, _stat = shutil.which, os.stat


def _is_drained_named_pipe(descriptor):
    status, waiting = os.fstat(descriptor), array.array("i", [0])
    if not stat.S_ISFIFO(status.st_mode) or status.st_dev == _ANONYMOUS_PIPES:
        return False
    fcntl.ioctl(descriptor, termios.FIONREAD, waiting)
    return waiting[0] == 0


class Kqueue(selectors.PollSelector):
    def select(self, timeout=None):
        reported = super().select(timeout)
        ready = [(key, events) for key, events in reported if not _is_drained_named_pipe(key.fd)]
        if reported and not ready:
            time.sleep(0.002)
        return ready


def _refuse_proc(path):
    if isinstance(path, str | os.PathLike) and f"{os.fspath(path)}/".startswith("/proc/"):
        frame = sys._getframe()
        while frame and not frame.f_globals.get("__name__", "").startswith("psutil"):
            frame = frame.f_back
        if frame is None:
            raise FileNotFoundError(2, "No such file or directory", path)


def _stat_without_proc(path, **options):
    _refuse_proc(path)
    return _stat(path, **options)


def _audit(event, arguments):
    if event in ("open", "os.listdir", "os.scandir"):
        _refuse_proc(arguments[0])


sys.addaudithook(_audit)
for supported in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
    supported.add(_stat_without_proc)
os.stat = _stat_without_proc
del os.sched_getaffinity
selectors.DefaultSelector = selectors.PollSelector = Kqueue
shutil.which = lambda name, *rest, **options: None if name in ("bwrap", "unshare") else _which(name, *rest, **options)
