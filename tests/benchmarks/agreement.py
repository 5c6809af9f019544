"""Hold the replay against a real client, over every sample hook, our own, and the published plugins.

Run it with `tox -e agreement -- [--host HOST] [--client PROGRAM] [--brief] [HOOK ...]`. With `--brief`, a sample
that has a defect plays only the shapes that are meant to catch it. It exits 1 on any disagreement.
"""

import argparse
import sys

from ralph_check.hosts.registry import HOSTS
from ralph_check.probe.shapes import load_shapes
from ralph_check.probe.suite import ProbeOptions, probe
from ralph_check.system.documents import read_toml
from ralph_check.system.project import Project, bundled
from tests.support import commands, hosts, outside
from tests.support.isolation import isolated_project, loopback_only

OURS = "ralph-check-hook"
SAMPLES = {f"sample:{name}": each for name, each in read_toml(bundled("hook_samples") / "samples.toml").items()}


def every_hook(host):
    """A sample whose fault is in its registration is never run, so it has no cells."""
    names = [name for name, each in SAMPLES.items() if host in each.get("hosts", HOSTS) and "registration" not in each]
    plugins = [str(outside.PEERS / name) for name in outside.PLUGINS if (outside.PEERS / name).is_dir()]
    return [OURS, *(plugins if host == "claude" else []), *names]


def named_hooks(hook, host, root):
    if hook != OURS:
        return (hook,)
    if host == "claude":
        commands.install_hook(root)
        return ()
    hosts.install(host)
    hosts.trust_folder(host)
    if host == "codex":
        with loopback_only():
            hosts.trust_codex_hooks()
    return ()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--host", choices=HOSTS, default="claude")
    parser.add_argument("--client")
    parser.add_argument("--brief", action="store_true")
    parser.add_argument("hooks", nargs="*")
    chosen = parser.parse_args()
    client = chosen.client or str(outside.TOOLS / "node_modules/.bin" / chosen.host)
    compared = disagreeing = 0
    for hook in chosen.hooks or every_hook(chosen.host):
        with isolated_project() as root:
            meant = SAMPLES.get(hook, {}).get("caught_by", ()) if chosen.brief else ()
            shapes = tuple(
                each.name for each in load_shapes(Project.at(root), HOSTS[chosen.host]) if each.name in meant
            )
            if meant and not shapes:
                continue
            named = named_hooks(hook, chosen.host, root)
            options = ProbeOptions(hooks=named, shapes=shapes, client=client, host=chosen.host)
            report = probe(Project.at(root), options)
        if not report.confinement.is_confined:
            sys.exit("bubblewrap is needed, to keep the client off the network")
        results = [result for each in report.hooks for result in each.results]
        differing = [result for result in results if result.disagrees]
        errors = [result for result in results if result.live and result.live.outcome == "error"]
        cells = sum(result.compared for result in results)
        print(f"{hook}: {cells} cells, {len(differing)} disagree, {len(errors)} not played", flush=True)
        for result in differing + errors:
            print(f"  {result.shape.name}: replay {result.replayed[:2]}, live {result.live[:2]}", flush=True)
        compared, disagreeing = compared + cells, disagreeing + len(differing)
    print(f"{chosen.host} {report.client_version}: {compared} cells compared, {disagreeing} disagree")
    sys.exit(bool(disagreeing))


if __name__ == "__main__":
    main()
