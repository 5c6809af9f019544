"""What the server of `forks` imports before its first fork."""

import gc
import importlib
import pkgutil

import ralph_check

# These run at once, or inside other programs.
_LEFT_OUT = ("__main__", "injected", "tracers", "pytest_plugin", "hook_samples")

for module in pkgutil.walk_packages(ralph_check.__path__, "ralph_check."):
    if not any(part in _LEFT_OUT for part in module.name.split(".")):
        importlib.import_module(module.name)
# A fork's collector would otherwise touch, and so copy, every page.
gc.freeze()
