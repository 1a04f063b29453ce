"""Rewrite a project's file so that it goes on past a statement that fails, and neither trains nor uploads.

Only the top level and the functions on the way to the trainer go on. A reward's own code raises as it always does.
"""

import ast
import re
import warnings
from collections.abc import Iterator
from copy import copy, deepcopy
from types import CodeType

from rewardlab.scripts.source import Source

Function = ast.FunctionDef | ast.AsyncFunctionDef
_OWN_SCOPE = Function | ast.ClassDef | ast.Lambda | ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_WATCHED = re.compile(r"backward|push_to_hub\w*")
GRPO_TRAINER = re.compile(r"\w*(GRPO|Grpo|GSPO|DAPO|RLOO)\w*Trainer")


def compiled(source: Source) -> CodeType:
    tree = _Hooks().visit(deepcopy(source.tree))
    on_the_way = _on_the_way(tree)
    for function in [node for node in ast.walk(tree) if isinstance(node, Function) and node.name in on_the_way]:
        function.body = list(_going_on(function.body, on_the_way))
        function.body.insert(bool(ast.get_docstring(function)), _like(function, "__interpreter__.entered()"))
    tree.body = list(_going_on(tree.body, on_the_way))
    with warnings.catch_warnings(action="ignore"):
        return compile(ast.fix_missing_locations(tree), source.path, "exec", dont_inherit=True)


def trainer_calls(tree: ast.AST) -> list[ast.Call]:
    """Find the calls that build a trainer of GRPO."""
    return [
        call
        for call in _calls(tree)
        if GRPO_TRAINER.fullmatch(last_name(call.func)) or any(each.arg == "reward_funcs" for each in call.keywords)
    ]


def has_own_loop(tree: ast.AST) -> bool:
    return any(last_name(call.func) == "backward" for call in _calls(tree))


def main_sets_up(tree: ast.Module) -> bool:
    """Tell whether what runs only as `__main__` defines a function or sets a global, which a reward may need."""
    mains = [
        node
        for node in tree.body
        if (isinstance(node, Function) and node.name == "main") or (isinstance(node, ast.If) and _tests_main(node.test))
    ]
    return any(
        isinstance(part, Function | ast.Global) and part not in mains for each in mains for part in ast.walk(each)
    )


def may_repeat(sources: list[Source], source: Source, line: int) -> bool:
    """Tell whether the call on this line is in a loop, or calls a name that is called elsewhere too."""
    around = [node for node in ast.walk(source.tree) if _spans(node, line)]
    names = {last_name(node.func) for node in around if isinstance(node, ast.Call)}
    others = [call for each in sources for call in _calls(each.tree) if call not in around]
    own = {node.name for each in sources for node in ast.walk(each.tree) if isinstance(node, Function)} - {"main"}
    return any(isinstance(node, ast.For | ast.While | ast.ListComp | ast.DictComp) for node in around) or any(
        last_name(call.func) in names & own for call in others
    )


def does_without_import(source: Source, line: int) -> bool:
    """Tell whether this line is in a `try` that is ready for an import to fail."""
    attempts = (node for node in ast.walk(source.tree) if isinstance(node, ast.Try))
    return any(
        re.search("ImportError|ModuleNotFound", ast.unparse(handler.type)) if handler.type else False
        for attempt in attempts
        if any(_spans(part, line) for part in attempt.body)
        for handler in attempt.handlers
    )


def last_name(node: ast.AST) -> str:
    """Return `c` for `a.b.c`."""
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""


class _Hooks(ast.NodeTransformer):
    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        if _tests_main(node):
            for name in (part for part in ast.walk(node) if isinstance(part, ast.Name) and part.id == "__name__"):
                name.id = "__run_as__"
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.func, ast.Attribute) and _WATCHED.fullmatch(node.func.attr):
            hook = ast.Attribute(ast.Name("__interpreter__", ast.Load()), "watched", ast.Load())
            node.func = ast.copy_location(ast.Call(hook, [node.func.value, ast.Constant(node.func.attr)], []), node)
        return node


def _on_the_way(tree: ast.Module) -> set[str]:
    """Name `main`, the functions that build a trainer, and the functions that call one of those."""
    functions = [node for node in ast.walk(tree) if isinstance(node, Function)]
    found = {"main"}
    while more := {function.name for function in functions if _leads_on(function, found)} - found:
        found |= more
    return found


def _leads_on(node: ast.AST, on_the_way: set[str]) -> bool:
    calls = (call for call in _calls(node) if isinstance(call.func, ast.Name) or last_name(call.func) != "train")
    names = {last_name(call.func) for call in calls}
    return bool(trainer_calls(node)) or any(name in on_the_way or name.endswith("Trainer") for name in names)


def _going_on(body: list[ast.stmt], on_the_way: set[str]) -> Iterator[ast.stmt]:
    """Wrap each statement so that, if it fails, the names that it would have bound get a stand-in."""
    for statement in _one_import_each(body):
        is_inert = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
        if (
            is_inert
            or isinstance(statement, ast.Global | ast.Nonlocal)
            or getattr(statement, "module", "") == "__future__"
        ):
            yield statement
            continue
        if isinstance(statement, ast.If | ast.With | ast.For | ast.Try) and (
            _leads_on(statement, on_the_way) or _tests_main(getattr(statement, "test", statement))
        ):
            for block in {"body", "orelse"} & vars(statement).keys():
                setattr(statement, block, list(_going_on(getattr(statement, block), on_the_way)))
        bound = set(_bound_names(statement))
        targets = "".join(f"{name} = " for name in sorted(bound - {"*", "__error__"}))
        read = sorted({node.id for node in ast.walk(statement) if isinstance(node, ast.Name)} | bound & {"*"})
        is_import = isinstance(statement, ast.Import | ast.ImportFrom)
        handler = f"{targets}__interpreter__.failed(__error__, {read!r}, {is_import})"
        attempt = _like(statement, f"try: pass\nexcept Exception as __error__: {handler}")
        attempt.body = [statement]  # type: ignore[attr-defined]
        yield attempt


def _one_import_each(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    for statement in body:
        if not isinstance(statement, ast.Import | ast.ImportFrom):
            yield statement
            continue
        for alias in statement.names:
            single = copy(statement)
            single.names = [alias]
            yield single


def _bound_names(node: ast.AST) -> Iterator[str]:
    if isinstance(node, Function | ast.ClassDef):
        yield node.name
    elif isinstance(node, ast.alias):
        yield node.asname or node.name.partition(".")[0]
    elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        yield node.id
    elif not isinstance(node, _OWN_SCOPE):
        for child in ast.iter_child_nodes(node):
            yield from _bound_names(child)


def _like(place: ast.stmt, code: str) -> ast.stmt:
    """Parse a statement, and give all of it the position of `place`."""
    [statement] = ast.parse(code).body
    for node in ast.walk(statement):
        ast.copy_location(node, place)
    return statement


def _tests_main(node: ast.AST) -> bool:
    return isinstance(node, ast.Compare) and {"__name__", "'__main__'"} <= {*ast.unparse(node).split()}


def _calls(tree: ast.AST) -> list[ast.Call]:
    return [node for node in ast.walk(tree) if isinstance(node, ast.Call)]


def _spans(node: ast.AST, line: int) -> bool:
    return bool(getattr(node, "lineno", line + 1) <= line <= getattr(node, "end_lineno", 0))
