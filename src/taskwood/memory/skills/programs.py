"""Makes a program read an input where it has one run's value written out."""

import ast
from collections.abc import Callable
from typing import Any

Split = Callable[[str], list[str]]  # a text, at each place where it has the value


class StaysFixed(Exception):
    """The value cannot become an input. Its message says why."""


def with_input(code: str, name: str, value: Any, split: Split) -> str:
    """A program that does not mention the value stays as it is written."""
    try:
        tree = ast.parse(code)
    except SyntaxError:  # the sandbox knows a newer Python than this one may be
        raise StaysFixed("a program could not be searched for it") from None
    before = ast.dump(tree)
    names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    tree = _Swap(name, value, split).visit(tree)
    if ast.dump(tree) == before:
        return code
    if "exec" in names:
        raise StaysFixed("a program could put it into a command unquoted")
    return ast.unparse(tree) + "\n"


class _Swap(ast.NodeTransformer):
    def __init__(self, name: str, value: Any, split: Split) -> None:
        self._value = value
        self._split = split
        self._input = ast.Subscript(ast.Name("inputs"), ast.Constant(name))

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        if not isinstance(node.value, str):
            if str(node.value) == str(self._value):
                raise StaysFixed("in a program, that number may mean something else too")
            return node
        if node.value == self._value:
            return self._input
        parts = self._parts(node.value)
        return ast.JoinedStr(parts) if parts[1:] else node

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.expr:
        parts: list[ast.expr] = []
        for part in node.values:
            is_text = isinstance(part, ast.Constant)
            parts += self._parts(ast.literal_eval(part)) if is_text else [self.visit(part)]
        return ast.JoinedStr(parts)

    def visit_List(self, node: ast.List) -> ast.AST:
        written = [each.value if isinstance(each, ast.Constant) else each for each in node.elts]
        return self._input if written == self._value else self.generic_visit(node)

    def _parts(self, text: str) -> list[ast.expr]:
        first, *rest = self._split(text)
        parts: list[ast.expr] = [ast.Constant(first)]
        for piece in rest:
            parts += [ast.FormattedValue(self._input, conversion=-1), ast.Constant(piece)]
        return parts
