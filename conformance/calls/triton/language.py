"""The interpreter runs a kernel as Python. Where the compiler means something else, so do we."""

import ast
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from types import SimpleNamespace
from typing import Any

import numpy as np

from stridecheck.conformance.calls.triton.internals import Builder, Handle, interpreter, tl, wrap

_HELPERS = "_stridecheck"  # the interpreter lends its globals to each kernel


def install() -> None:
    """The language is patched once, and not for each launch and each inner call."""
    interpreter._patch_lang(SimpleNamespace(__globals__={"core": tl.core, "tl": tl}))
    interpreter._patch_lang = lambda _: SimpleNamespace(restore=lambda: None)
    tl.tensor.__index__ = lambda x: int(x.handle.data.item())
    builder = interpreter.interpreter_builder
    builder.options = replace(builder.options, sanitize_overflow=False)  # whose result is unused
    for name in [name for name in vars(Builder) if name.startswith(("create_icmp", "create_fcmp"))]:
        # The result would keep its operands' dtype, and take that on when it is broadcast.
        wrap(Builder, name, lambda usual, *operands: Handle(usual(*operands).data, tl.int1))
    helpers = SimpleNamespace(range=_range, And=_and, Or=_or, Not=_not, extreme=_extreme)
    setattr(interpreter, _HELPERS, helpers)
    interpreter.FunctionRewriter.ast_transformer = SimpleNamespace(visit=_rewritten)
    interpreter.InterpretedFunction.rewritten_fn.clear()


def scalar(value: Any, dtype: Any) -> Any:
    return tl.tensor(
        Handle(np.array([value]).astype(interpreter._get_np_dtype(dtype)), dtype), dtype
    )


def _rewritten(tree: ast.AST) -> Any:
    return interpreter.ASTTransformer().visit(_Rewriter().visit(tree))


class _Rewriter(ast.NodeTransformer):
    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.body = [self.visit(statement) for statement in node.body]
        return node

    def visit_For(self, node: ast.For) -> ast.AST:
        self.generic_visit(node)
        if (
            isinstance(call := node.iter, ast.Call)
            and ast.unparse(call.func).rpartition(".")[2] == "range"
        ):
            node.iter = _call("range", call, call.args, call.keywords)
        return node

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        lazy = [
            ast.Lambda(ast.arguments([], [], None, [], [], None, []), self.visit(x))
            for x in node.values
        ]
        return _call(type(node.op).__name__, node, [*lazy])

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        return _call("Not", node, [node.operand]) if isinstance(node.op, ast.Not) else node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        is_extreme = getattr(node.func, "id", "") in ("min", "max")
        return (
            _call("extreme", node, [node.func, *node.args], node.keywords) if is_extreme else node
        )


def _call(helper: str, at: ast.expr, args: list[ast.expr], keywords: Any = ()) -> ast.expr:
    function = ast.Attribute(ast.Name(_HELPERS, ast.Load()), helper, ast.Load())
    return ast.copy_location(ast.Call(function, args, [*keywords]), at)


def _range(*bounds: Any, **hints: Any) -> Iterator[Any]:
    """A loop's variable is a tensor, as wide as its widest bound."""
    step = hints.get("step")
    every = [*([0, *bounds] if len(bounds) == 1 else bounds), *([] if step is None else [step])]
    semantic = interpreter.interpreter_semantic
    dtype = reduce(semantic.integer_promote_impl, (semantic.to_tensor(x).dtype for x in every))
    return (scalar(at, dtype) for at in range(*every))


def _logical(operands: Any, decides: bool, method: str) -> Any:
    """Only a constant cuts it short. A block of truths is combined element by element."""
    tensors = []
    for operand in operands:
        if isinstance(value := operand(), tl.tensor):
            tensors.append(value)
        elif bool(value) == decides:
            return value
    return reduce(lambda one, other: getattr(one, method)(other), tensors) if tensors else value


def _and(*operands: Any) -> Any:
    return _logical(operands, False, "logical_and")


def _or(*operands: Any) -> Any:
    return _logical(operands, True, "logical_or")


def _not(x: Any) -> Any:
    return x == 0 if isinstance(x, tl.tensor) else not x


def _extreme(function: Any, /, *values: Any, **options: Any) -> Any:
    """A module may have a `min` or a `max` of its own."""
    if function in (min, max) and len(values) > 1 and any(isinstance(x, tl.tensor) for x in values):
        return reduce(tl.minimum if function is min else tl.maximum, values)
    return function(*values, **options)
