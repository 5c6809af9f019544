"""Defect: it crashes unless the state file has every key and Unix line ends."""

from sound import SoundHook


class FragileState(SoundHook):
    def read_state(self) -> str:
        with open(self.path, encoding="utf-8", newline="") as file:
            text = file.read()
        assert "\ncompletion_promise:" in text
        return text


FragileState().run()
