"""Codex and Gemini as a test's user has them: installed, trusted, and talking to a scripted model."""

import json
import os
import subprocess
from pathlib import Path

from ralph_check.hosts.codex import scripted_model as codex_model
from ralph_check.hosts.codex.conversation import response_item
from ralph_check.hosts.gemini import scripted_model as gemini_model
from ralph_check.hosts.gemini.conversation import MODEL, part_of
from ralph_check.hosts.registry import HOSTS
from ralph_check.hosts.turns import Block
from tests.support.client import program
from tests.support.commands import SESSION, run, write


def shell(command):
    """A reply that calls the shell."""
    return [Block("tool", "Bash", {"command": command})]


def home(host):
    return Path(os.environ["HOME"], f".{host}")


def hooks_file(host, scope="project"):
    folder = home(host) if scope == "user" else Path.cwd() / f".{host}"
    return folder / ("hooks.json" if host == "codex" else "settings.json")


def registration(host, *handlers, **rest):
    listed = [each if isinstance(each, dict) else {"type": "command", "command": each} for each in handlers]
    return {"hooks": {"Stop" if host == "codex" else "AfterAgent": [{"hooks": [each]} for each in listed]}, **rest}


def install(host, scope="local"):
    """`ralph-check install` without its closing probe. Returns the registered command."""
    for edit in HOSTS[host].installer.install_edits(Path.cwd(), scope)[0]:
        edit.apply()
    hooks = json.loads(hooks_file(host, scope).read_text())["hooks"]
    return hooks["Stop" if host == "codex" else "AfterAgent"][-1]["hooks"][0]["command"]


def configure_codex(text):
    with open(home("codex") / "config.toml", "a") as config:
        config.write(f"{text}\n")


def trust_folder(host, folder=None):
    folder = str(folder or Path.cwd())
    if host == "codex":
        configure_codex(f'[projects.{json.dumps(folder)}]\ntrust_level = "trusted"')
    else:
        write(home(host) / "trustedFolders.json", {folder: "TRUST_FOLDER"})


def codex_lists():
    """What the real client says of its hooks, asked in the user's own home."""
    requests = [
        {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "1"}}},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [os.getcwd()]}},
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([program("codex"), "app-server"], text=True, **pipes) as server:
        print(*map(json.dumps, requests), sep="\n", file=server.stdin, flush=True)
        answer = next(each for each in map(json.loads, server.stdout) if each.get("id") == 2)
    return answer["result"]["data"][0]["hooks"]


def trust_codex_hooks():
    """What a person does under /hooks."""
    for hook in codex_lists():
        if hook["trustStatus"] == "untrusted":
            configure_codex(f"[hooks.state.{json.dumps(hook['key'])}]")
            # A plugin's hook has a second hash, of the plugin's files.
            for name, digest in zip(["hash", "content_hash"], hook["currentHash"].split("/"), strict=False):
                configure_codex(f'trusted_{name} = "{digest}"')


def put_on_path(host, monkeypatch):
    folder = Path(os.environ["HOME"]).parent / "clients"
    folder.mkdir(exist_ok=True)
    (folder / host).symlink_to(program(host))
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")


def allow_gemini_offline():
    path = hooks_file("gemini", "user")
    write(path, (json.loads(path.read_text()) if path.exists() else {}) | gemini_model.OFFLINE_SETTINGS)


class Session:
    """One headless run of a real client. A reply is a text or a list of blocks, and the last one repeats."""

    def __init__(self, host, prompt, *replies, options=(), cwd=None):
        self._replies = [[Block("text", each)] if isinstance(each, str) else each for each in replies]
        self.requests = []
        self.fed_back = []
        if host == "codex":
            self._model, self._encode = codex_model, response_item
            with codex_model.scripted_model(self._answer) as url:
                command = [program(host), *codex_model.client_options(url), "-c", "allow_login_shell=false", "exec"]
                command += ["--json", "--skip-git-repo-check", *(options or ["--sandbox=danger-full-access"]), "-"]
                self.done = run(*command, stdin=prompt, env=codex_model.DUMMY_KEY, cwd=cwd)
        else:
            self._model, self._encode = gemini_model, part_of
            allow_gemini_offline()
            with gemini_model.scripted_model(self._answer) as url:
                command = [program(host), f"--model={MODEL}", "--output-format=stream-json", *(options or ["--yolo"])]
                self.done = run(*command, stdin=prompt, env=gemini_model.client_environment(url), cwd=cwd)

    def _answer(self, request):
        self.requests.append(json.dumps(request))
        self.fed_back += filter(None, [self._model.fed_back(request) if self.requests[1:] else ""])
        number = len(self.requests)
        if number > 100:
            return None
        reply = self._replies[min(number, len(self._replies)) - 1]
        return [block if isinstance(block, dict) else self._encode(block, str) for block in reply]


def payload_of(host, text="Working.", **extra):
    common = {"session_id": SESSION, "transcript_path": None, "cwd": os.getcwd(), "stop_hook_active": False}
    if host == "codex":
        own = {"hook_event_name": "Stop", "turn_id": "t1", "last_assistant_message": text}
    else:
        own = {"hook_event_name": "AfterAgent", "prompt": "go", "prompt_response": text}
    return json.dumps(common | own | extra)


def stop_under(host, command, text="Working.", **extra):
    """One stop through a registered command. Returns its reply."""
    done = run("bash", "-c", command, stdin=payload_of(host, text, **extra))
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout or "{}")
