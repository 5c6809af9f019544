"""Defect: it looks for the state file in the working folder."""

from sound import SoundHook


class CwdDrift(SoundHook):
    def project(self) -> str:
        return "."


CwdDrift().run()
