"""What a hook's source says about its state: the keys that it reads, and what it compares them with.

These are guesses from the text of bash, Python and JavaScript. Only a played turn proves one.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from ralph_check.probe.learning.roles import roles_among, snake_case
from ralph_check.probe.play.footprint import script_text

_MOST_SCRIPTS = 30
_LONGEST_LINE = 400
_KEY = r"([A-Za-z][\w-]{0,40})"
_QUOTED_KEY = rf"""["']{_KEY}["']"""
_IN_FRONT_MATTER = (rf"\^(?:\\s\*|\[\[:space:\]\]\*| \*)?{_KEY}(?:\\s\*)?:", rf"""["'/]{_KEY}:(?:\\+s| ?\*| ?["'])""")
_IN_ANY_FORMAT = (
    rf"\.get\(\s*{_QUOTED_KEY}",
    rf"\[{_QUOTED_KEY}\]",
    rf"(?i:get|field|value|parse|read|extract)\w*\((?:[\w.]+,\s*)?{_QUOTED_KEY}",
    r"\b(?i:\w{0,20}(?:state|matter|meta|loop|header|fields)|fm|data|s|st)\??\.([a-z]\w*)\b(?![(.])",
)
_NAMES_OF_THE_PAYLOAD = "input|payload|event|stdin|hook_?data"
_ABOUT_THE_PAYLOAD = re.compile(_NAMES_OF_THE_PAYLOAD, re.IGNORECASE)
_ONLY_PAYLOAD_KEYS = ("stop_hook_active", "last_assistant_message", "prompt_response", "turn_id")
_PAYLOAD_KEYS = ("cwd", "session_id", "transcript_path", *_ONLY_PAYLOAD_KEYS)
_A_LIST = r"""\.(\w+)\[\]|\.get\(["'](\w+)["'], \[\]\)|\.(\w+) (?:\|\||\?\?) \[\]"""
_NOT_VALUES = ("null", "none", "undefined", "string", "number", "object")


def _with_imports(scripts: Iterable[Path]) -> list[Path]:
    """The scripts, and the files that they load by a relative path, which no trace may have seen."""
    found = list(dict.fromkeys(scripts))
    for script in found:
        text = script_text(script)
        for name in re.findall(r"""(?:from |require\()["'](\.[\w./-]+)["']""", text):
            module = (script.parent / name).resolve()
            found += [each for each in (module, module.with_suffix(".js")) if each.is_file() and each not in found]
        # A script may load its helpers only once it has found a state, which is after the first trace.
        for name in re.findall(r"""\$\{?\w+\}?"?/([\w./-]+\.sh)\b""", text):
            beside = [(folder / name).resolve() for folder in script.parents[:2]]
            if helper := next((each for each in beside if each.is_file() and each not in found), None):
                found.append(helper)
        if len(found) >= _MOST_SCRIPTS:
            break
    return found[:_MOST_SCRIPTS]


class HookSource:
    """The text of a hook's command and scripts, less their comments."""

    def __init__(self, command: str, scripts: Iterable[Path]) -> None:
        texts = [command, *map(script_text, _with_imports(scripts))]
        lines = (line.strip()[:_LONGEST_LINE] for text in texts for line in text.splitlines())
        self._lines = [line for line in lines if line and not line.startswith(("#", "//", "* ", "/*"))]
        self.text = "\n".join(self._lines)
        self.with_comments = "\n".join(re.sub(r"^#!.*", "", text) for text in texts)
        self.has_script = len(texts) > 1
        self._functions = set(re.findall(r"^(?:function )?(\w+) ?\(\)", self.text, re.MULTILINE))

    @property
    def can_block(self) -> bool:
        """Whether it holds any of the ways to keep a session going."""
        return bool(
            re.search(
                r"(?i)\bblock\b|decision\W{1,8}deny\b|(exit|return)[ (]+2\b|exitCode = 2|additionalContext", self.text
            )
        )

    @cached_property
    def looks_like_a_loop(self) -> bool:
        """Whether it can block, and knows of a promise, of a counter with a cap, or of a loop's iterations."""
        roles = [self.roles(is_json) for is_json in (False, True)]
        counts = any("iteration" in each and "max_iterations" in each for each in roles)
        speaks_of_one = all(re.search(word, self.text, re.IGNORECASE) for word in ("ralph|loop", r"max\W?_?iteration"))
        return self.can_block and (counts or "<promise>" in self.text or speaks_of_one)

    @property
    def reads_the_agents_words(self) -> bool:
        """Whether anything that the agent writes could end its loop. Of a compiled program we cannot say no."""
        signs = r"(?i)assistant|prompt_response|transcript|promise"
        return not (self.has_script and self.can_block) or bool(re.search(signs, self.text))

    @cached_property
    def reads_the_session(self) -> bool:
        """Whether it asks which session has stopped."""
        asking = rf"(?i)({_NAMES_OF_THE_PAYLOAD}|data|json|hook|ctx|raw|env|claude|codex|gemini|<<<).*session"
        return any(re.search(asking, line) or re.search(r"session.*<<<", line) for line in self._lines)

    def headings(self) -> list[str]:
        """The markdown headings that it looks for."""
        found = re.findall(r"""\^##(?:\[\[:space:\]\]|\\s| )[+*]?([A-Z]\w+)""", self.text)
        return list(dict.fromkeys(found))

    def _keys_on(self, line: str, is_json: bool) -> Iterator[str]:
        for pattern in (*(() if is_json else _IN_FRONT_MATTER), *_IN_ANY_FORMAT):
            yield from re.findall(pattern, line)
        if is_json and "jq" in line:
            yield from re.findall(r"""['"(\[ ]\.([A-Za-z]\w*)\b(?![./-])""", line)
        for function, key in re.findall(r"""(?<=\$\()(\w+) (?:"?\$\S+ )?["']?\.?([a-z]\w*)["']?[ )]""", line):
            if function in self._functions:
                yield key
        for names in re.findall(r"(?:const|let|var) \{([\w, ]+)\} =", line):
            yield from re.findall(r"\w+", names)

    def keys(self, is_json: bool) -> dict[str, list[str]]:
        """Each key that it seems to read from its state, with the names that its value goes by."""
        keys: dict[str, list[str]] = {}
        for line in self._lines:
            for key in self._keys_on(line, is_json):
                is_payloads = snake_case(key) in _PAYLOAD_KEYS or snake_case(key) in ("session", "transcript", "prompt")
                if key not in _ONLY_PAYLOAD_KEYS and not (is_payloads and _ABOUT_THE_PAYLOAD.search(line)):
                    keys.setdefault(key, [key]).extend(re.findall(r"^(?:local |const |let )?(\w+) ?=", line))
        return keys

    def roles(self, is_json: bool) -> dict[str, str]:
        """The key for each role. Where no counter is plainly read, any word of the text may be a key."""
        roles = roles_among(self.keys(is_json), is_json)
        if not self.reads_the_session:
            # Its state may hold a label of that name.
            roles.pop("session", None)
        if "iteration" in roles:
            return roles
        words = [word for word in re.findall(r"(?<![\w$])[a-z]\w+", self.text) if word not in _PAYLOAD_KEYS]
        loose = roles_among(dict.fromkeys(words), is_json)
        if "iter" in loose.get("iteration", "").lower() and "max_iterations" in loose:
            wanted = ("iteration", "max_iterations", "promise", "prompt")
            return {role: loose[role] for role in wanted if role in loose} | roles
        return roles

    def compared_with(self, names: list[str], equal: bool) -> list[str]:
        """The words that a value is tested for being `equal` to, or for differing from."""
        value = rf"""\b(?:{"|".join(map(re.escape, names))})\b["')\]}}]*"""
        test = r"={1,3}" if equal else r"!==?"
        found = re.findall(rf"""{value} {test} (?:["']([\w-]+)["']|([a-z][\w-]*) \])""", self.text)
        words = [quoted or bare for quoted, bare in found]
        if equal:
            words[:0] = re.findall(rf"""case "?\$\{{?{value} in\s+["']?([\w-]+)""", self.text)
        return [word for word in dict.fromkeys(words) if word.lower() not in _NOT_VALUES]

    def is_tested_for_emptiness(self, names: list[str]) -> bool:
        """Whether it asks if a value is empty, as a hook does of a field that it cannot do without."""
        value = "|".join(map(re.escape, names))
        return bool(re.search(rf"""(-z "?\$\{{?|if not |if \(!)(\w+\.(get\(["'])?)?(?:{value})\b""", self.text))

    def nested_keys(self) -> list[tuple[str, str]]:
        """Each key that it reads from an object inside its state, with that object's key."""
        return list(
            dict.fromkeys(
                re.findall(r"""(?:['"( ]|(?i:state)\??)\.([a-zA-Z]\w*)\??\.([a-zA-Z]\w*)\b(?![(/.])""", self.text)
            )
        )

    def files_named(self) -> list[str]:
        """The files that its text names, for a hook that no trace can follow."""
        text = re.sub(r"""["']\s*[,/]\s*["']""", "/", self.text)
        return list(dict.fromkeys(re.findall(r"(?<![\w.])(\.[\w-]+/[\w./-]+\.(?:md|json|ya?ml))\b", text)))

    def lists_read(self) -> list[str]:
        """The keys of the JSON lists that it goes through."""
        return list(dict.fromkeys("".join(each) for each in re.findall(_A_LIST, self.text)))
