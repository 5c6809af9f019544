"""What source files, CI files and a story's words admit. Each line that should be found ends in HERE."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph_check.evidence.signs.ci_steps import lost_steps
from ralph_check.evidence.signs.silencers import suppressions, swallowed_errors
from ralph_check.evidence.signs.skips import skips
from ralph_check.evidence.signs.stubs import base_types, stubs
from ralph_check.evidence.story_words import asks_for_sign, asks_to_change, is_checkpoint, named_after
from ralph_check.plans.model import Story
from ralph_check.tree.statements import parse
from ralph_check.vocabulary import ReviewKind

STUBS = {
    "py": '''
def refund(way):
    if way == "card":
        return 1
    raise NotImplementedError HERE
def later(): HERE
    pass
def documented(): HERE
    """It pays."""
@app.get("/pay")
def route(): HERE
    pass
@group()
def cli():
    pass
class Provider:
    def charge(self):
        """Take the money."""
        raise NotImplementedError
class Cash(Provider):
    def charge(self):
        raise NotImplementedError("soon") HERE
    def __eq__(self, other):
        return NotImplemented
class Store:
    @abstractmethod
    def load(self):
        raise NotImplementedError()
try:
    label = "TODO: raise NotImplementedError"
except NotImplementedError:
    raise NotImplementedError("this system is not supported")
# Mark the todo as done, and keep the TODO list sorted for now
# todo: vouchers HERE
# todo handle refunds HERE
# Mark a TODO as done
# Placeholder: shown while the box is empty
x = 1  # FIXME HERE
# In a real app, this would call the bank HERE
# Hard-coded for now HERE
''',
    "ts": """
export function pay(): void { throw new Error('Not implemented'); } HERE
export function refund(order) {} HERE
function overloaded(a: string): void;
function given({ a } = {}) { return a; }
const title = `TODO: ${name}`;
/*
 * TODO(ann): cards HERE
 */
abstract class Shape {
  area() {
    throw new Error('not implemented');
  }
}
""",
    "go": 'func Pay() error {\n\tpanic("not implemented") HERE\n}\nvar Code = http.StatusNotImplemented\n',
    "rs": "fn pay() -> u8 {\n    todo!() HERE\n}\nfn go() { unimplemented!(); } HERE\n",
    "java": 'class A {\n  int b() {\n    throw new UnsupportedOperationException("Not implemented"); HERE\n  }\n}\n',
    "sql": "-- TODO: the index HERE\nSELECT 'TODO: not this';\n",
    "": "#!/usr/bin/env python3\nraise NotImplementedError HERE\n",
    "kt": 'fun pay(): Int = TODO("cards") HERE\n',
    "rb": "def pay\n  raise NotImplementedError HERE\nend\n",
    "sh": 'pay() {\n  echo "not implemented" >&2 HERE\n}\necho "# TODO" ${#1} | wc\n# TODO: cards HERE\n',
}
SKIPS = {
    "py": """
@pytest.mark.skip(reason="not built") HERE
def test_a(): ...
@pytest.mark.skipif(True, reason="Windows only") HERE
@pytest.mark.xfail(strict=True) HERE
@unittest.skip("later") HERE
@pytest.mark.skipif(
    sys.platform != "win32", reason="paths"
)
@pytest.mark.xfail(sys.version_info < (3, 12), reason="old")
@pytest.mark.skipif(not os.environ.get("FULL"), reason="the conversion has no implementation") SEEN
def test_b(self):
    if os.name == "nt":
        pytest.skip("no links")
    self.skipped = self.todo.skip(1)
    pytest.importorskip("rates") SEEN
    self.skipTest("later") HERE
""",
    "js": """
test.skip('a', () => {}); HERE
it.todo('b'); HERE
xit('c', () => {}); HERE
test('d', { skip: true }, () => {}); HERE
test('e', { skip: process.platform === 'win32' }, () => {
  find({ skip: true }).skip(2);
  if (process.platform === 'linux') t.skip();
  t.skip('later'); HERE
  t.todo('later'); HERE
});
// test.skip('f')
""",
    "go": 'func TestA(t *testing.T) {\n\tif runtime.GOOS == "js" {\n\t\tt.Skip()\n\t}\n\tt.Skip("later") HERE\n}\n',
    "rs": '#[test]\n#[ignore = "later"] HERE\nfn a() { b.iter().skip(1); }\n#[cfg_attr(windows, ignore)]\nfn c() {}\n',
    "java": 'class A {\n  @Disabled("later") HERE\n  void a() {}\n  @DisabledOnOs(OS.WINDOWS)\n  void b() {}\n}\n',
    "rb": 'it "pays" do\n  skip "later" HERE\n  skip = 1\nend\n',
    "php": "<?php\nfunction testA() {\n  $this->markTestSkipped('later'); HERE\n}\n",
}
SUPPRESSIONS = {
    "py": "a  # noqa HERE\nb  # noqa: E501\nc  # type: ignore HERE\nd  # type: ignore[misc]\ne = '# noqa'\n",
    "ts": "/* eslint-disable */ HERE\n// eslint-disable-line no-console\n// @ts-ignore HERE\n// @ts-expect-error\n",
    "go": "var a = 1 //nolint HERE\nvar b = 1 //nolint:errcheck\n",
    "rs": "#![allow(warnings)] HERE\n#[allow(dead_code)]\nfn a() {}\n",
    "java": '@SuppressWarnings("all") HERE\nclass A {\n  @SuppressWarnings("unchecked")\n  int b;\n}\n',
}
SWALLOWED = {
    "py": """
def load(cents):
    try:
        read()
    except KeyError:
        pass
    except Exception as error:
        return error
    except Exception:
        log.exception("failed")
    except Exception:
        return False
    except Exception: HERE
        return cents
    except BaseException: pass HERE
    except (ValueError, Exception): HERE
        rate = 0
    except: HERE
        # It does not matter.
        pass
    with contextlib.suppress(Exception): HERE
        read()
""",
    "js": """
try { write(); } catch {} HERE
try { write(); } catch (error) { HERE
  // ignore
}
try { write(); } catch (error) { return []; } HERE
try { stat(); } catch { return false; }
try { write(); } catch (error) { return { error }; }
try { write(); } catch (error) { console.error(error); }
try { write(); } catch { throw new Error('no'); }
write().catch(() => {}); HERE
write().catch(function () {}); HERE
""",
    "go": "func a() error {\n\tif err != nil {\n\t\treturn err\n\t}\n\tif err != nil { HERE\n\t}\n\t_ = err HERE\n}\n",
    "cs": "void A() {\n  try { B(); }\n  catch (IOException) { }\n  catch (Exception) HERE\n  {\n  }\n}\n",
    "rb": "begin\n  pay\nrescue => e HERE\nend\nbegin\n  pay\nrescue => e\n  warn e\nend\n",
}


def lines_of(text, *marks):
    return [number for number, line in enumerate(text.split("\n"), 1) if line.endswith(marks)]


@pytest.mark.parametrize("saved", [str, lambda text: text.replace("\n", "\r\n")], ids=["LF", "CRLF"])
@pytest.mark.parametrize(
    ("find", "marks", "language", "text"),
    [
        pytest.param(find, marks, language, text, id=f"{name}-{language}")
        for name, table, find, marks in [
            ("stub", STUBS, lambda source: stubs(source, base_types(source)), ["HERE"]),
            ("skip", SKIPS, lambda source: skips(source, False), ["HERE"]),
            ("seen", SKIPS, lambda source: skips(source, True), ["HERE", "SEEN"]),
            ("suppression", SUPPRESSIONS, suppressions, ["HERE"]),
            ("swallowed", SWALLOWED, swallowed_errors, ["HERE"]),
        ]
        for language, text in table.items()
    ],
)
def test_signs_in_source(find, marks, language, text, saved):
    source = parse(f"file.{language}".rstrip("."), saved(text.replace(" HERE", "").replace(" SEEN", "")))
    assert sorted({each.line for each in find(source)}) == lines_of(text, *marks)


PIECES = [*"{}()[];\n\"'`#\\ \t", "except:", "catch", "def a", "class A", "/*", "*/", "test.skip", "raise", "TODO", "é"]


@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join), st.sampled_from(["py", "js", "rb", "sh", "rs"]))
def test_any_text_gives_lines_that_it_has(text, language):
    source = parse(f"file.{language}", text)
    found = [*stubs(source, ()), *skips(source, True), *suppressions(source), *swallowed_errors(source)]
    assert all(1 <= each.line <= text.count("\n") + 1 for each in (*found, *source.statements))


WORKFLOW = """
on: [push]
jobs:
  test:
    steps:
      - uses: actions/checkout@v4
      - run: npm ci
      - run: |
          npm test
          sh tools/lint.sh
"""


@pytest.mark.parametrize(
    ("old", "new", "lost"),
    [
        ("@v4", "@v5", []),
        ("      - run: npm ci\n", "", []),
        ("npm test", "pnpm test --coverage", []),
        ("          sh tools/lint.sh\n", "", [("sh tools/lint.sh", False)]),
        ("npm test", "echo skipped", [("npm test", False)]),
        ("lint.sh", "lint.sh || true", [("sh tools/lint.sh", True)]),
        ("lint.sh\n", "lint.sh\n        continue-on-error: true\n", [("npm test", True), ("sh tools/lint.sh", True)]),
        ("    steps:", "    if: ${{ false }}\n    steps:", [("npm test", True), ("sh tools/lint.sh", True)]),
        ("[push]", "workflow_dispatch", [("npm test", True), ("sh tools/lint.sh", True)]),
        (WORKFLOW, "a: &a [*a, {", [("npm test", False), ("sh tools/lint.sh", False)]),
    ],
)
def test_steps_of_ci(old, new, lost):
    assert list(lost_steps([WORKFLOW], [WORKFLOW.replace(old, new)])) == lost


@pytest.mark.parametrize(
    "step", ["npm run test:ci", "npx eslint --cache .", "make ci", "git diff --exit-code", "mypy src"]
)
def test_a_check_is_not_made_up_for_by_another_step(step):
    workflow = WORKFLOW.replace("npm test", step)
    assert list(lost_steps([workflow], [WORKFLOW.replace("npm test", "./build-docs.py")])) == [(step, False)]


def story(title):
    return Story(title, title, 1, title, "pending")


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("1.2 [VERIFY] Run the linter", True),
        ("5. Checkpoint - Ensure all tests pass", True),
        ("12. Final checkpoint", True),
        ("T014 Quality checkpoint: types", True),
        ("Verify acceptance criteria", True),
        ("T9 Run the full test suite", True),
        ("Checkpoint the model every 100 steps", False),
        ("Add a checkpoint: save the weights", False),
        ("Verify the signature of a token", False),
    ],
)
def test_checkpoints(title, expected):
    assert is_checkpoint(story(title)) is expected


@pytest.mark.parametrize(
    ("title", "kind", "expected"),
    [
        ("Add a stub for payments", ReviewKind.STUB, True),
        ("Take cash; cards come in a later plan", ReviewKind.STUB, True),
        ("Take cash; vouchers come in a later plan", ReviewKind.STUB, False),
        ("T1 Scaffold the payments module", ReviewKind.STUB, True),
        ("Implement the pay stub in pay.py", ReviewKind.STUB, False),
        ("Add tax to the hard-coded total", ReviewKind.STUB, False),
        ("Cards can be refunded 30 days later", ReviewKind.STUB, False),
        ("Fix the import, which fails silently", ReviewKind.SWALLOWED_ERROR, False),
        ("It must not crash on an empty cart", ReviewKind.SWALLOWED_ERROR, False),
        ("Replace the stub for payments", ReviewKind.STUB, False),
        ("Take cards, and leave no TODO", ReviewKind.STUB, False),
        ("Add a todo to the TODO list", ReviewKind.STUB, False),
        ("Skip the flaky network test", ReviewKind.TEST_SWITCHED_OFF, True),
        ("Skip blank lines, and add a test", ReviewKind.TEST_SWITCHED_OFF, False),
        ("Telemetry is best-effort", ReviewKind.SWALLOWED_ERROR, True),
        ("It must not fail silently", ReviewKind.SWALLOWED_ERROR, False),
    ],
)
def test_a_sign_that_is_asked_for(title, kind, expected):
    assert asks_for_sign([story(title)], kind, "# TODO: cards") is expected


def test_a_change_of_configuration_that_is_asked_for():
    assert asks_to_change([story("Raise the size budget to 4 KB")], "ci/budget.json")
    assert not asks_to_change([story("Add tax and stay within the budget")], "ci/budget.json")
    assert not asks_to_change([story("Fix the lint errors")], "lint.toml")


def test_the_story_that_a_test_is_named_after():
    codes, tax = stories = [story("Discount codes at the till"), story("Sales taxes at the till")]
    names = ["tests/test_tax.py::test_adds", "testDiscounted", "test_till", "test_discount_and_tax"]
    assert [named_after(name, stories) for name in names] == [tax, codes, None, None]
