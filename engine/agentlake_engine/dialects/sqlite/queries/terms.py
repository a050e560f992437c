"""Terms of ORDER BY and GROUP BY that point at a result column."""

from dataclasses import replace

from agentlake_engine.dialects.sqlite.syntax.tree import Collate, Expression, Literal, Operation


def uncollated(term: Expression) -> Expression:
    return uncollated(term.operand) if isinstance(term, Collate) else term


def with_operand(term: Expression, operand: Expression) -> Expression:
    """Another expression under the term's COLLATE, if it has one."""
    return replace(term, operand=operand) if isinstance(term, Collate) else operand


def position_of(term: Expression) -> int | None:
    """The index of the result column that a number means. A parameter or a large number is just a constant."""
    match term:
        case Operation("unary +", (operand,)):
            return position_of(operand)
        case Literal(int(number), text) if not text.startswith("?") and 0 < number < 2**31:
            return number - 1
    return None
