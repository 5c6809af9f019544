"""An imitation of macOS's sandbox-exec, which has bubblewrap enforce the rules of a profile on real paths."""

import os
import re
import sys


def main(arguments):
    profile, parameters, command = arguments[1], {}, arguments[2:]
    while command[0] == "-D":
        name, _, value = command[1].partition("=")
        parameters[name], command = value, command[2:]
    assert profile.count("(") == profile.count(")")
    assert set(re.findall(r'\(param "(\w+)"\)', profile)) == set(parameters)
    words = ["bwrap", "--unshare-pid", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
    if "network-outbound" not in profile:
        words.append("--unshare-net")
    hidden = []
    for verb, name in re.findall(r'\((allow|deny) file-read-data \(subpath \(param "(\w+)"\)\)\)', profile):
        path = parameters[name]
        if verb == "deny" and os.path.isfile(path):
            words += ["--ro-bind", os.devnull, path]
        elif verb == "deny":
            words += ["--tmpfs", path]
            hidden.append(path)
        else:
            words += ["--bind" if path == parameters["SCRATCH"] else "--ro-bind", path, path]
    for path in hidden:
        words += ["--remount-ro", path]
    os.execvp("bwrap", [*words, "--chdir", os.getcwd(), *command])


if __name__ == "__main__":
    main(sys.argv[1:])
