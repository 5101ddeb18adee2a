"""Rewrites a body so that it can be compared: helpers put back where they are called, and variables renamed."""

from collections.abc import Callable, Mapping
from itertools import islice

from rules.source.body import lambda_name, named_lambdas
from rules.source.program import Function, Statement
from rules.source.tokens import Tokens

_DEPTH, _MOST_STATEMENTS, _MOST_LAMBDAS = 3, 3000, 50


def substituted(statements: list[Statement], values: Mapping[str, Tokens], parent: Statement | None) -> list[Statement]:
    """Copies, with other tokens in the place of some names. The outermost get `parent`."""
    copies = {s: s.with_tokens(tuple(t for token in s.tokens for t in values.get(token, (token,)))) for s in statements}
    for copy in copies.values():
        copy.parent = copies.get(copy.parent, parent) if copy.parent else parent
        copy.rivals = tuple(copies[rival] for rival in copy.rivals if rival in copies)
    return list(copies.values())


def _arguments(tokens: Tokens, name: str) -> list[Tokens]:
    start = tokens.index(name)
    arguments: list[list[str]] = [[]]
    depth = 0
    for token in tokens[tokens.index("(", start) + 1 :] if "(" in tokens[start:] else ():
        depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
        if depth < 0:
            break
        if token == "," and not depth:
            arguments.append([])
        else:
            arguments[-1].append(token)
    return [tuple(argument) for argument in arguments if argument]


def _bindings(helper: Function, call: Statement) -> dict[str, Tokens]:
    arguments = _arguments(call.tokens, helper.name)
    values = dict(zip(helper.parameters, (a for a in arguments if a[1:2] != ("=",)), strict=False))
    values |= {argument[0]: argument[2:] for argument in arguments if argument[1:2] == ("=",)}
    is_compound = {name: not {"+", "-", "*", "/", "?", "&&", "||"}.isdisjoint(value) for name, value in values.items()}
    return {name: ("(", *value, ")") if is_compound[name] else value for name, value in values.items()}


def without_new_lambdas(function: Function, other: Function) -> tuple[list[Statement], dict[str, Function]]:
    """Its statements, and taken out of them as helpers, the lambdas that it calls and its other version lacks."""
    statements, helpers = function.statements, {}
    for block, declaration in islice(named_lambdas(statements).items(), _MOST_LAMBDAS):
        name = lambda_name(declaration)
        if name.encode() in other.source or block not in statements or not any(name in s.callees for s in statements):
            continue
        inside = [s for s in statements if block in s.ancestors()]
        own = {declaration, block, *inside}
        header = declaration.with_tokens((name, *declaration.tokens[declaration.tokens.index("]") + 1 :]))
        helpers[name] = Function("function", name, function.qualified, header, b"", inside.copy)
        statements = [s for s in statements if s not in own]
    return statements, helpers


def inlined(
    function: Function, statements: list[Statement], helper_of: Callable[[str, str], Function | None]
) -> list[Statement]:
    """The statements, each call of a helper preceded by the helper's own. `helper_of` takes a name and a path."""
    found: list[Statement] = []

    def add(statements: list[Statement], callers: tuple[Function, ...]) -> None:
        for statement in statements:
            for name in dict.fromkeys(statement.callees):
                helper = helper_of(name, statement.path)
                if helper and helper not in callers and len(callers) <= _DEPTH and len(found) < _MOST_STATEMENTS:
                    scope = Statement("scope", "", statement.language, statement.path, statement.line, statement.parent)
                    body = substituted(helper.statements, _bindings(helper, statement), scope)
                    for inner in body:
                        inner.flags = statement.flags + inner.flags[len(helper.header.flags) :]
                    found.append(scope)
                    add(body, (*callers, helper))
            found.append(statement)

    add(statements, (function,))
    return found
