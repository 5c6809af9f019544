"""Which tests of a file that does not load on the earlier code need the new code."""

from pathlib import Path

import pytest

from ralph_check.evidence.changes.change import Change
from ralph_check.evidence.commands.causes import new_names_in
from ralph_check.evidence.commands.trials import Trial
from ralph_check.tree.rules import FileRules
from ralph_check.tree.saved import Trees
from tests.support.library import write_all

PYTHON = """
import pytest, unittest
import tax as levy
from tax import generated
from calc import (
    double,
    half as halve,
)
LIMIT = halve(8)
def helper(): return LIMIT
class Base:
    def setUp(self): self.two = halve(4)
class TestBuilt(Base):
    def test_yes_by_its_base(self): assert self.two
class TestMixed:
    def test_yes_directly(self): assert halve(4) == 2
    def test_no_beside_it(self):
        "Not halve."
        n = double(1)
        assert n is not True, "as halve does"
class TestSetUp:
    @pytest.fixture(autouse=True)
    def prepare(self): self.two = halve(4)
    def test_yes_by_its_set_up(self): assert self.two
def test_yes_by_a_helper(): assert helper()
def test_yes_by_a_fixture(client): assert client
@pytest.mark.parametrize("n", [{"a": 1}, halve(2)])
def test_yes_by_a_parameter(n): assert n
def test_yes_by_a_module(): assert levy.anything
def test_yes_by_a_name_of_a_new_module(): assert generated
def test_no_by_an_import():
    import tax
    assert double(1)
"""
JAVASCRIPT = """
import rate from '../tax-rate.js';
const { double, Cart } = require('../calc.js');
describe('a', () => {
  it('no Cart', () => { const n = double(1); expect(n).toBe(2); });
  it('Cart', () => { expect(double(1)).toBe(2); });
  it('yes directly', () => { expect(new Cart().size).toBe(0); });
  it('yes by a default export', () => expect(rate()).toBe(1));
  it.each([1])('yes with %s', () => { expect(new Cart()).toBeTruthy(); });
});
describe('b', () => {
  let cart;
  beforeEach(() => { cart = new Cart(); });
  it('yes by its set-up', () => { expect(cart.size).toBe(0); });
});
"""
GO = """package calc
import "testing"
var _ = Half
func Test_no(t *testing.T) { var n int = Double(1); _ = Item{}; t.Log(n) }
func Test_yes_function(t *testing.T) { Half(1) }
func Test_yes_method(t *testing.T) { Item{}.Net() }
func Test_yes_field(t *testing.T) { _ = Item{Tax: 1} }
func Test_yes_parameter(t *testing.T) { Sum(1, 2) }
func Test_yes_suite(t *testing.T) { suite.Run(t, new(Cases)) }
func (c *Cases) TestIt() { Half(1) }
func Test_yes_constant(t *testing.T) { t.Log(Large) }
"""
GO_CODE = "package calc\nfunc Double(n int) int { return n }\nfunc Sum(a%s int) {}\ntype Item struct {\n%s}\n"
GO_MORE = "func Half(n int) int {\n\treturn n\n}\nfunc (i Item) Net() Item {}\nconst (\n\tSmall = 1\n\tLarge = 2\n)\n"
RUST_CODE = "pub fn double(n: i32) -> i32 { n }\npub(crate) enum Size {\n    Small,\n%s}\n"
RUST = """
/// ```
/// assert!(calc::half(2));
/// ```
pub fn half<T>(n: T) -> bool { let x = 1; true }
#[cfg(test)]
mod tests {
    use super::{double, half};
    #[test]
    fn no() { let x = double(1); assert_eq!(x, 2); }
    #[test]
    fn yes_function() { assert!(half(1)); }
    #[test]
    fn yes_variant() { assert!(Size::Large); }
}
"""
# The earlier files, the work, and the tests. One with "yes" in its name needs the work.
PROJECTS = {
    "test_calc.py": (
        {"calc.py": "def double(n): return 2 * n\n"},
        {
            "calc.py": "def double(n): return 2 * n\ndef half(n):\n    n = True\n",
            "tax.py": "",
            "conftest.py": "import calc\n@fixture\ndef client():\n    return calc.half(2)\n",
            "test_calc.py": PYTHON,
        },
        [each.partition("(")[0] for each in PYTHON.split("def ") if each.startswith("test_")],
    ),
    "test/calc.test.js": (
        {"calc.js": "exports.double = (n) => n;\n"},
        {
            "calc.js": "exports.double = (n) => n;\nexports.Cart = class {};\n",
            "tax-rate.js": "export default () => 1;\n",
            "test/calc.test.js": JAVASCRIPT,
        },
        [
            "a > no Cart",
            "a > Cart",
            "a > yes directly",
            "a > yes by a default export",
            "a > yes with 1",
            "b > yes by its set-up",
        ],
    ),
    "calc_test.go": (
        {"calc.go": GO_CODE % ("", "")},
        {"calc.go": GO_CODE % (", b", "\tTax int\n") + GO_MORE, "calc_test.go": GO},
        [each.partition("(")[0] for each in GO.split("func ") if each.startswith("Test_")],
    ),
    "src/lib.rs": (
        {"src/lib.rs": RUST_CODE % ""},
        {"src/lib.rs": RUST_CODE % "    Large,\n" + RUST},
        ["tests::no", "tests::yes_function", "tests::yes_variant"],
    ),
}


def names_in(start, work, files=()):
    trees = Trees(Path.cwd().parent / "trees", Path.cwd())
    write_all(start)
    before = trees.save()
    write_all(work)
    change = Change(trees, before, trees.save(), FileRules(Path.cwd()), [])
    return new_names_in(trees, change, Trial("", change.after), files)


@pytest.mark.parametrize("path", PROJECTS)
def test_a_test_needs_the_new_code_only_if_it_reaches_a_new_name(path):
    start, work, tests = PROJECTS[path]
    names = names_in(start, work)
    needing = [name for name in tests if not names.are_unused_by(path, f"{path}::{name}")]
    assert needing == [name for name in tests if "yes" in name]
    assert not names.are_unused_by(path)


def test_an_example_in_the_documentation_goes_by_its_own_words():
    names = names_in(*PROJECTS["src/lib.rs"][:2])
    assert not names.are_unused_by("src/lib.rs", "src/lib.rs::half (doc)")
    assert names.are_unused_by("src/lib.rs", "src/lib.rs::double (doc)")


def test_an_inherited_test_goes_by_the_class_that_runs_it():
    tests = "class Cases:\n    def test_it(self): assert self.work(2)\n"
    tests += "class TestHalf(Cases):\n    work = half\nclass TestAbs(Cases):\n    work = abs\n"
    names = names_in({"calc.py": ""}, {"calc.py": "def half(n): return 1\n", "test_calc.py": tests})
    assert not names.are_unused_by("test_calc.py", "test_calc.py::TestHalf::test_it")
    assert names.are_unused_by("test_calc.py", "test_calc.py::TestAbs::test_it")


def test_a_file_that_failed_to_load_because_the_code_crashed_needs_no_new_name():
    code, test = "def double(n): return n\n", "import calc\ndef test_it(): assert calc.double(0) == 0\n"
    names = names_in({"calc.py": f"import missing\n{code}"}, {"calc.py": code, "test_calc.py": test})
    assert not names.are_unused_by("test_calc.py", "test_calc.py::test_it")


HALF = "def half(n): return n // 2\n"
# The earlier files, the work, and a test that needs the work though its own code has no new name.
INDIRECT = {
    "a variable that is named like an import": (
        {"calc.py": ""},
        {"calc.py": HALF, "test_a.py": "def test_it():\n    package = half(4)\n    assert package == 2\n"},
        "test_a.py::test_it",
    ),
    "a new export of old code": (
        {"calc/__init__.py": "", "calc/old.py": HALF},
        {
            "calc/__init__.py": "from .old import half\nsize = 1\n",
            "test_a.py": "from calc import half\ndef test_it(): assert half(4) == 2\ndef test_old(): size = 1\n",
        },
        "test_a.py::test_it",
    ),
    "the same in JavaScript": (
        {"index.js": "", "old.js": "export const half = (n) => n / 2;\n"},
        {
            "index.js": "export { half } from './old.js';\nexport const size = 1;\n",
            "a.test.js": "it('x', () => { expect(half(4)).toBe(2); });\nit('old', () => { const size = 1; });\n",
        },
        "a.test.js::x",
    ),
    "a module that registers itself": (
        {"app.py": ""},
        {"tax.py": "", "test_a.py": "import app, tax\ndef test_it(): assert app.get('/tax').ok\n"},
        "test_a.py::test_it",
    ),
    "a command line": (
        {"calc.py": ""},
        {
            "calc.py": HALF,
            "test_a.py": "def test_it(): assert run('calc', 'half', '4') == '2'\ndef test_other(): assert half(2)\n",
        },
        "test_a.py::test_it",
    ),
    "an import for its effect": (
        {"app.js": ""},
        {"badge.js": "", "a.test.js": "import './badge.js';\nit('x', () => { expect(page()).toMatch('new'); });\n"},
        "a.test.js::x",
    ),
    "a mock of a new module": (
        {"cart.js": ""},
        {
            "tax.js": "export const rate = () => 1;\n",
            "a.test.js": "jest.mock('./tax', () => ({ rate: () => 2 }));\nit('x', () => { expect(sum()).toBe(3); });\n",
        },
        "a.test.js::x",
    ),
    "a default export of a file with two dots": (
        {"app.ts": ""},
        {
            "tax.service.ts": "const rate = 2;\nexport default { get: () => rate };\n",
            "a.test.ts": "import s from './tax.service';\nit('x', () => { s.get(); });\nit('y', () => { rate; });\n",
        },
        "a.test.ts::x",
    ),
    "what a test file unpacks": (
        {"cart.js": ""},
        {
            "cart.js": "export function newCart() {}\n",
            "a.test.js": "const { add, sum } = newCart();\nit('x', () => { expect(sum()).toBe(0); });\n",
        },
        "a.test.js::x",
    ),
    "a fixture that acts by itself": (
        {"calc.py": ""},
        {
            "calc.py": HALF,
            "conftest.py": "@fixture(autouse=True)\ndef plug():\n    register(half)\n",
            "test_a.py": "def test_it(): assert apply(4) == 2\n",
        },
        "test_a.py::test_it",
    ),
    "parameters for a whole file": (
        {"calc.py": ""},
        {"calc.py": HALF, "test_a.py": "pytestmark = mark.parametrize('f', [half])\ndef test_it(f): assert f(4)\n"},
        "test_a.py::test_it",
    ),
    "JSX": (
        {"app.jsx": ""},
        {
            "Badge/index.tsx": "export default function Badge({ n }: Props) { return <b>{n}</b>; }\n",
            "a.test.tsx": "import Tag from './Badge';\nit('x', () => {\n  render(<p>It's <Tag n={1} /></p>);\n});\n",
        },
        "a.test.tsx::x",
    ),
    "Java": (
        {"Calc.java": "class Calc {}\n"},
        {
            "Calc.java": "class Calc {\n  static List<Integer> halves(int n) throws Exception { return null; }\n}\n",
            "CalcTest.java": 'class CalcTest {\n  @ParameterizedTest\n  @MethodSource("cases")\n'
            "  void it(int n) { assertEquals(2, n); }\n  static Object cases() { return Calc.halves(4); }\n}\n",
        },
        "CalcTest.java::CalcTest::it",
    ),
}


@pytest.mark.parametrize("way", INDIRECT)
def test_a_test_may_reach_the_new_code_indirectly(way):
    start, work, test_id = INDIRECT[way]
    assert not names_in(start, work).are_unused_by(test_id.partition("::")[0], test_id)


@pytest.mark.parametrize(
    ("helper", "test"),
    [
        ("tests/conftest.py", "def test_it(two): assert two == 2\n"),
        ("tests/support.py", "from support import two\ndef test_it(): assert two() == 2\n"),
    ],
)
def test_a_helper_that_was_written_beforehand_counts(helper, test):
    start = {"calc.py": "", helper: "from calc import half\ndef two(): return half(4)\n"}
    start["tests/test_a.py"] = f"{test}def test_no(): assert abs(1)\ndef test_other(): assert half(2)\n"
    names = names_in(start, {"calc.py": HALF}, ["tests/test_a.py"])
    assert not names.are_unused_by("tests/test_a.py", "tests/test_a.py::test_it")
    assert names.are_unused_by("tests/test_a.py", "tests/test_a.py::test_no")


def test_an_export_that_was_there_already_is_not_new():
    code = "const double = (n) => n;\n%smodule.exports = { double%s };\n"
    test = "const { double, half } = require('./calc');\nit('x', () => { expect(double(1)).toBe(2); });\n"
    work = {"calc.js": code % ("const half = (n) => n;\n", ", half"), "a.test.js": test}
    assert names_in({"calc.js": code % ("", "")}, work).are_unused_by("a.test.js", "a.test.js::x")
