import ast
import pickle
import re
from pathlib import Path

import edgeproof as ep
from edgeproof.notices import Notice

PAGE = Path(__file__).parents[2] / "docs" / "warnings.md"


def codes_in_source():
    trees = (ast.parse(path.read_text()) for path in Path(ep.__file__).parent.rglob("*.py"))
    calls = (node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Call))
    codes = (call.args[0] for call in calls if getattr(call.func, "id", None) == "Notice")
    return {code.value for code in codes if isinstance(code, ast.Constant)}


def test_the_page_lists_every_code_once_and_no_other():
    _, _, tables = PAGE.read_text().partition("\n## ")
    first_cells = re.findall(r"^\| (`.*?) \|", tables, re.MULTILINE)
    listed = re.findall(r"`([a-z_]+)`", " ".join(first_cells))
    assert set(listed) == codes_in_source() - {"uncoded"}
    assert len(listed) == len(set(listed))


def test_a_notice_keeps_its_code_in_another_process():
    notice = pickle.loads(pickle.dumps(Notice("no_trades", "There were none.").about("BTC")))
    assert (notice, notice.code) == ("BTC: There were none.", "no_trades")
