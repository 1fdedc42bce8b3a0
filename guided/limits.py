"""What one constraint may cost. Limits count work, not seconds, so failures reproduce."""

from dataclasses import dataclass, fields

from guided.errors import LimitError, UsageError


@dataclass(frozen=True, slots=True)
class Limits:
    max_size: int = 2_000_000
    """Integers and bytes in a lowered constraint."""
    max_depth: int = 100
    """Nesting of groups, subschemas or composed parts, as written."""
    max_compile_work: int = 5_000_000
    """Engine operations in one compilation."""
    max_step_work: int = 8_000_000
    """Engine operations in one mask or one advance."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if type(value) is not int or not 0 < value < 2**62:
                raise UsageError(f"Limits.{field.name} must be a positive integer, not {value!r}")

    def exceeded(self, name: str, *, pointer: str | None = None) -> LimitError:
        return LimitError(
            f"the constraint passes the limit {name}={getattr(self, name):,}; "
            f"simplify it, or compile with a higher Limits({name}=...)",
            pointer=pointer,
        )


DEFAULT_LIMITS = Limits()
