"""Sets of nodes as the bits of an int, so that a question about all nodes takes a few operations."""

from collections.abc import Iterable, Sequence

NodeSet = int  # Bit i is set if node number i is a member.


def set_of(numbers: Iterable[int]) -> NodeSet:
    nodes = 0
    for number in numbers:
        nodes |= 1 << number
    return nodes


class Column:
    """One amount for each node, stored as the set of nodes for each binary digit (a bit-sliced index)."""

    def __init__(self, amounts: Sequence[int]) -> None:
        """Below 0 counts as 0."""
        self._amounts = [max(amount, 0) for amount in amounts]
        width = max(self._amounts, default=0).bit_length()
        rows = "".join(format(amount, f"0{width}b") for amount in reversed(self._amounts))
        self._digits = [int(rows[start::width], 2) for start in reversed(range(width))]  # The lowest first.

    def set(self, number: int, amount: int) -> None:
        node, changed = 1 << number, self._amounts[number] ^ max(amount, 0)
        self._amounts[number] ^= changed
        self._digits += [0] * (changed.bit_length() - len(self._digits))
        while changed:
            digit = changed.bit_length() - 1
            self._digits[digit] ^= node
            changed ^= 1 << digit

    def at_least(self, amount: int) -> NodeSet:
        """Compares digit by digit, from the lowest that is set in `amount`. That must be above 0."""
        if amount.bit_length() > len(self._digits):
            return 0
        lowest = (amount & -amount).bit_length() - 1
        nodes, amount = self._digits[lowest], amount >> lowest
        for digit in self._digits[lowest + 1 :]:
            amount >>= 1
            nodes = nodes & digit if amount & 1 else nodes | digit
        return nodes
