"""Hold the replay against a real client, over every sample hook, our own, and the published plugins.

Run it with `tox -e agreement`, and name another client as its argument. It exits 1 on any disagreement.
"""

import sys

from ralph_check.probe.suite import ProbeOptions, probe
from ralph_check.system.documents import read_toml
from ralph_check.system.project import Project, bundled
from tests.support import commands, outside
from tests.support.isolation import isolated_project


def main():
    client = sys.argv[1] if sys.argv[1:] else str(outside.TOOLS / "node_modules/.bin/claude")
    samples = [f"sample:{name}" for name in read_toml(bundled("hook_samples") / "samples.toml")]
    plugins = [str(outside.PEERS / name) for name in outside.PLUGINS if (outside.PEERS / name).is_dir()]
    compared = disagreeing = 0
    for hook in sys.argv[2:] or [None, *plugins, *samples]:
        with isolated_project() as root:
            if not hook:
                commands.install_hook(root)
            report = probe(Project.at(root), ProbeOptions(hooks=(hook,) if hook else (), client=client))
        if not report.bubblewrap:
            sys.exit("bubblewrap is needed, to keep the client off the network")
        results = [result for each in report.hooks for result in each.results]
        differing = [result for result in results if result.disagrees]
        errors = [result for result in results if result.live and result.live.outcome == "error"]
        cells = sum(result.compared for result in results)
        print(f"{hook or 'ralph-check-hook'}: {cells} cells, {len(differing)} disagree, {len(errors)} not played")
        for result in differing + errors:
            print(f"  {result.shape.name}: replay {result.replayed[:2]}, live {result.live[:2]}", flush=True)
        compared, disagreeing = compared + cells, disagreeing + len(differing)
    print(f"Claude Code {report.client_version}: {compared} cells compared, {disagreeing} disagree")
    sys.exit(bool(disagreeing))


if __name__ == "__main__":
    main()
