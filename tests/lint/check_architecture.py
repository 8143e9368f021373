"""Checks the import direction between packages, and that generic code names no vendor.

Usage: check_architecture.py [PATH...]. Paths restrict the output to the violations under them.
docs/architecture.md explains the layers.
"""

from __future__ import annotations

import ast
import graphlib
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

PROJECT = Path(__file__).resolve().parents[2]
MODULE_UTILS = "plugins/module_utils"
COMMON = "module_utils"
"""The name of layer 0: the files directly in plugins/module_utils."""
LAYERS = (
    (COMMON,),
    ("_kubeconfig", "_node_metadata"),
    ("_problems", "_packages", "_kube"),
    ("_system",),
    ("_model",),
    ("_kubelet",),
    ("_runtime",),
    ("_backend",),
    ("_vendors",),
    ("_registry",),
    ("_scan",),
    ("_allocation",),
    ("_agent", "_drivers", "_toolkit"),
    ("_partition",),
    ("_daemonsets",),
    ("_gpu_operator", "_maintenance"),
    ("_facts", "_artifacts", "_repair"),
    ("_verify", "_diagnostics", "_burn_in"),
    ("agent", "modules"),
    ("plugin_utils",),
    ("action", "filter", "lookup", "doc_fragments"),
)
"""A package may import itself, and the packages of earlier rows."""
LAYER_INDEXES = {package: index for index, packages in enumerate(LAYERS) for package in packages}
AGENT_EXCLUDED_PACKAGES = ("_kube", "_packages", "_drivers", "_daemonsets", "_gpu_operator", "_maintenance", "_verify")
"""The agent must not depend on these, even indirectly: every imported file is packed, and a change restarts it."""

VENDOR_FEATURES = ("mig", "mps")
VENDOR_SPECIFIC_PATH = re.compile(r"/(_vendors|_registry|_problems|distributions|meta)/|operator")
PUBLIC_NAMES = (
    r"\baccel_[a-z0-9_]+",  # variables
    r"\bmig_(strategy|layout_stored)\b",  # an option and a fact
)
PUBLIC_LITERALS = ("mig", "mps")
"""Permitted as whole string literals: keys of a device's facts, and a sharing strategy."""
EXEMPTION_COMMENT = re.compile(r"# vendor-name: \S")
"""Exempts its line, for a stored key or another public name. The comment gives the reason."""
DOCUMENTATION_VARIABLES = ("DOCUMENTATION", "EXAMPLES", "RETURN")


class Violation(NamedTuple):
    path: str
    line_number: int
    message: str

    def __str__(self) -> str:
        return f"{self.path}:{self.line_number}: {self.message}"


def get_package(path: str) -> str:
    """Return the name in LAYERS for `path`, a Python file relative to the project."""
    parts = path.split("/")
    if path.startswith(MODULE_UTILS):
        return parts[2] if parts[3:] else COMMON
    return parts[1] if parts[0] == "plugins" else parts[0]


def get_vendor(path: str) -> str | None:
    return path.split("/")[3] if get_package(path) == "_vendors" else None


def list_imports(path: str, trees: dict[str, ast.Module]) -> Iterator[tuple[int, str]]:
    """Yield the line number and the imported file of each import in `path` that refers to a file in `trees`."""
    for node in ast.walk(trees[path]):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            prefix = path.split("/")[: -node.level] if node.level else []
            module = ".".join([*prefix, *filter(None, [node.module])])
            names = [module, *(f"{module}.{alias.name}" for alias in node.names)]
        else:
            continue
        for name in names:
            target = name.removeprefix("ansible_collections.accel.k8s.").replace(".", "/") + ".py"
            if target in trees:
                yield node.lineno, target


def find_import_error(source: str, target: str) -> str | None:
    """Return why the file `source` must not import the file `target`, or None."""
    source_package, target_package = get_package(source), get_package(target)
    if target_package == "_vendors" and source_package != "_registry" and get_vendor(source) != get_vendor(target):
        return "only _registry and the vendor's own package may import it"
    if source_package == target_package or not {source_package, target_package} <= LAYER_INDEXES.keys():
        return None
    if LAYER_INDEXES[target_package] >= LAYER_INDEXES[source_package]:
        return f"{target_package} is not in a lower layer than {source_package}"
    return None


def check_imports(trees: dict[str, ast.Module]) -> Iterator[Violation]:
    imports = {path: sorted(set(list_imports(path, trees))) for path in trees}
    package_graph = defaultdict(set)
    for path, targets in imports.items():
        if get_package(path) not in LAYER_INDEXES:
            yield Violation(path, 1, f"the package {get_package(path)} is not in LAYERS")
        for line_number, target in targets:
            if error := find_import_error(path, target):
                yield Violation(path, line_number, f"imports {target}: {error}")
            if get_package(path) != get_package(target):
                package_graph[get_package(path)].add(get_package(target))
    try:
        graphlib.TopologicalSorter(package_graph).prepare()
    except graphlib.CycleError as error:
        yield Violation(MODULE_UTILS, 1, f"package cycle: {' -> '.join(reversed(error.args[1]))}")
    yield from check_agent_dependencies(imports)


def check_agent_dependencies(imports: dict[str, list[tuple[int, str]]]) -> Iterator[Violation]:
    packed_paths = [path for path in imports if get_package(path) == "agent"]
    for path in packed_paths:  # the list grows during the loop
        for line_number, target in imports[path]:
            if get_package(target) in AGENT_EXCLUDED_PACKAGES:
                yield Violation(path, line_number, f"imports {target}: the agent must not depend on it")
            elif target not in packed_paths:
                packed_paths.append(target)


def list_python_tokens(tree: ast.Module) -> Iterator[tuple[int, str]]:
    """Yield the line number and the text of each identifier and string literal, except for documentation."""
    documentation = {
        node.value
        for node in ast.walk(tree)
        if isinstance(node, ast.Expr)
        or (isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) in DOCUMENTATION_VARIABLES)
    }
    for node in ast.walk(tree):
        if not (isinstance(node, ast.Constant) and (node in documentation or node.value in PUBLIC_LITERALS)):
            for _field, value in ast.iter_fields(node):
                if isinstance(value, str):
                    yield getattr(node, "lineno", 1), value


def list_yaml_tokens(text: str) -> Iterator[tuple[int, str]]:
    for line_number, line in enumerate(text.splitlines(), 1):
        yield line_number, re.sub(r"(^|\s)#.*", "", line)


def list_problem_codes(trees: dict[str, ast.Module]) -> list[str]:
    nodes = (node for path, tree in trees.items() if get_package(path) == "_problems" for node in ast.walk(tree))
    keys = (key for node in nodes if isinstance(node, ast.Dict) for key in node.keys)
    return [str(key.value) for key in keys if isinstance(key, ast.Constant)]


def check_vendor_names(sources: dict[str, str], trees: dict[str, ast.Module]) -> Iterator[Violation]:
    forbidden_words = {*filter(None, map(get_vendor, trees)), *VENDOR_FEATURES}
    problem_codes = [re.escape(code) for code in list_problem_codes(trees) if "-" in code]
    public_name = re.compile("|".join([*PUBLIC_NAMES, *problem_codes]))
    for path, text in sources.items():
        if VENDOR_SPECIFIC_PATH.search(path):
            continue
        lines = text.splitlines()
        for line_number, token in list_python_tokens(trees[path]) if path in trees else list_yaml_tokens(text):
            words = re.findall(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*", public_name.sub(" ", token))
            names = forbidden_words.intersection(map(str.lower, words))
            if names and not EXEMPTION_COMMENT.search(lines[line_number - 1]):
                yield Violation(path, line_number, f"names {min(names)}: move this to _vendors, or use a registry")


def find_violations(project: Path) -> list[Violation]:
    patterns = ("plugins/**/*.py", "agent/**/*.py", "roles/**/*.yml", "playbooks/**/*.yml")
    sources = {
        str(path.relative_to(project)): path.read_text() for pattern in patterns for path in project.glob(pattern)
    }
    trees = {path: ast.parse(text, path) for path, text in sources.items() if path.endswith(".py")}
    return sorted({*check_imports(trees), *check_vendor_names(sources, trees)})


def main(path_prefixes: list[str]) -> int:
    prefixes = tuple(path_prefixes or [""])
    violations = [violation for violation in find_violations(PROJECT) if violation.path.startswith(prefixes)]
    sys.stdout.writelines(f"{violation}\n" for violation in violations)
    return 1 if violations else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
