"""The statements of a Python function, from its syntax tree."""

from collections.abc import Iterator

from tree_sitter import Node

from rules.source.program import Role, Statement
from rules.source.python_syntax import block, parse, text_of

_IGNORED = frozenset({"comment", "pass_statement", "import_statement", "import_from_statement", "line_continuation"})

_Work = tuple[Node, Statement | None]


def read_body(path: str, first_line: int, code: bytes, is_indented: bool) -> list[Statement]:
    return _PythonBodyReader(path, first_line - is_indented).statements(block(parse(code, is_indented), is_indented))


class _PythonBodyReader:
    def __init__(self, path: str, first_line: int) -> None:
        self.path, self.first_line = path, first_line

    def statements(self, root: Node) -> list[Statement]:
        found = []
        pending: list[_Work | Statement] = [(root, None)]
        while pending:
            if isinstance(work := pending.pop(), Statement):
                found.append(work)
            else:
                pending += reversed(list(self.parts(*work)))
        return found

    def make(self, role: Role, node: Node, text: str, parent: Statement | None, *rivals: Statement) -> Statement:
        return Statement(role, text, "python", self.path, self.first_line + node.start_point.row, parent, rivals)

    def parts(self, node: Node, parent: Statement | None) -> Iterator[_Work | Statement]:
        kind = node.type
        if kind in ("module", "block", "else_clause", "finally_clause"):
            yield from ((child, parent) for child in node.named_children)
        elif kind == "if_statement":
            yield from self.conditional(node, parent)
        elif kind == "try_statement":
            yield from self.attempt(node, parent)
        elif kind == "match_statement":
            yield from self.cases(node, parent)
        elif body := node.child_by_field_name("body"):
            header = text_of(node)[: body.start_byte - node.start_byte].rpartition(":")[0].removeprefix("while")
            if kind == "with_statement":
                header = text_of(node.named_children[0])
            role: Role = "loop" if kind != "with_statement" else "try" if "suppress(" in header else "plain"
            yield (head := self.make(role, node, header, parent))
            yield body, head
            yield from ((other, parent) for other in node.children_by_field_name("alternative"))
        elif kind not in _IGNORED and not (kind == "expression_statement" and node.children[0].type == "string"):
            yield self.make("plain", node, text_of(node), parent)

    def conditional(self, node: Node, parent: Statement | None) -> Iterator[_Work | Statement]:
        branch = None
        for clause in (node, *node.children_by_field_name("alternative")):
            if branch:
                yield (parent := self.make("else", clause, "", parent, branch))
            if body := clause.child_by_field_name("consequence"):
                yield (branch := self.make("branch", clause, text_of(clause.child_by_field_name("condition")), parent))
                yield body, branch
            else:
                yield clause, parent

    def attempt(self, node: Node, parent: Statement | None) -> Iterator[_Work | Statement]:
        yield (attempt := self.make("try", node, "", parent))
        for clause in node.named_children:
            if clause.type == "except_clause":
                yield (
                    head := self.make("catch", clause, text_of(clause.child_by_field_name("value")), parent, attempt)
                )
                yield clause.named_children[-1], head
            else:
                yield clause, attempt if clause.type == "block" else parent

    def cases(self, node: Node, parent: Statement | None) -> Iterator[_Work | Statement]:
        subject, body = text_of(node.child_by_field_name("subject")), node.child_by_field_name("body") or node
        branches: list[Statement] = []
        for case in (child for child in body.named_children if child.type == "case_clause"):
            if (pattern := text_of(case.named_children[0])) == "_":
                head = self.make("else", case, "", parent, *branches)
            else:
                head = self.make("branch", case, f"{subject} in [{pattern.replace('|', ',')}]", parent)
                branches.append(head)
            yield from (head, (case.named_children[-1], head))
