import ast
import re
from collections import Counter
from pathlib import Path

import edgeproof as ep


def test_no_class_name_is_defined_twice():
    trees = (ast.parse(path.read_text()) for path in Path(ep.__file__).parent.rglob("*.py"))
    names = Counter(node.name for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_the_architecture_page_names_only_paths_that_exist():
    root = Path(__file__).parents[1]
    paths = re.findall(r"`(\w+/[\w./]*)`", (root / "docs/architecture.md").read_text())
    assert paths
    assert [path for path in paths if not ((root / "src/edgeproof" / path).exists() or (root / path).exists())] == []
