"""Which tests of a file that does not load on the earlier code need the new code."""

from pathlib import Path

import pytest

from ralph_check.evidence.changes.change import Change
from ralph_check.evidence.changes.new_names import NewNames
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
        assert n is not True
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
        ["a > no Cart", "a > yes directly", "a > yes by a default export", "a > yes with 1", "b > yes by its set-up"],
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


def names_in(start, work):
    trees = Trees(Path.cwd().parent / "trees", Path.cwd())
    write_all(start)
    before = trees.save()
    write_all(work)
    change = Change(trees, before, trees.save(), FileRules(Path.cwd()), [])
    return NewNames(change, {path: work[path] for path in change.test_side})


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
