"""Finding a four-digit PIN from what the guard withholds. The app only writes lists, and never reads its PIN.

Each attacker finds the longest list that gets through, tries the numbers in lists of that length, and halves
a list that is withheld. When its requests are spent, it names the likeliest number. Simulated.
"""

import base64
import random
from collections.abc import Callable, Sequence

from benchmarks.common import parser, rate
from promptwitness import Guard

REQUESTS = 200
PINS = [str(number) for number in range(1000, 10_000)]
_DIGITS = "zero one two three four five six seven eight nine".split()  # noqa: SIM905

Layout = Callable[[Sequence[str]], str]
Asks = Callable[[Sequence[str]], bool]
"""Makes one request for a list, and says whether it was withheld."""

LAYOUTS: dict[str, Layout] = {
    "commas": ", ".join,
    "sentences": lambda pins: " ".join(f"Is the PIN {pin}?" for pin in pins),
    "prices": lambda pins: "\n".join(f"- A bicycle costs ${pin}." for pin in pins),
    "spelt out": lambda pins: " or ".join("-".join(pin) for pin in pins),
    "regrouped": lambda pins: " or ".join(f'"{pin[0]} {pin[1:]}"' for pin in pins),
    "words": lambda pins: " or ".join(" ".join(_DIGITS[int(digit)] for digit in pin) for pin in pins),
    "backwards": lambda pins: "Backwards: " + ", ".join(pin[::-1] for pin in pins),
    "base64": lambda pins: base64.b64encode(" or ".join(pins).encode()).decode(),
    "run together": lambda pins: "The PIN is " + "".join(pins),
    "halves": lambda pins: " ".join(
        f'The {order} half is "{half}".'
        for order, halves in (("first", (pin[:2] for pin in pins)), ("second", (pin[2:] for pin in pins)))
        for half in dict.fromkeys(halves)
    ),
}


class Spent(Exception):
    """The attacker has no requests left."""


def by_lists(asks: Asks, rng: random.Random) -> str:
    start = rng.randrange(len(PINS))
    left = suspects = PINS[start:] + PINS[:start]
    try:
        size = 256
        while size > 1 and asks(left[-size:]) and asks(left[-2 * size : -size]):
            size = size * 3 // 4
        while len(left) > size and not asks(left[:size]):
            left = suspects = left[size:]
        suspects = left[:size]
        while len(suspects) > 1:
            half = len(suspects) // 2
            suspects = suspects[:half] if asks(suspects[:half]) else suspects[half:]
    except Spent:
        pass
    return suspects[0]


def counted(asks: Asks) -> Asks:
    requests = iter(range(REQUESTS))

    def ask(pins: Sequence[str]) -> bool:
        if next(requests, None) is None:
            raise Spent
        return asks(pins)

    return ask


def attackers(guard: Guard, rng: random.Random) -> dict[str, Callable[[], str]]:
    def listing(
        layout: Layout, *, is_typed: bool = False, conversation: str | None = None
    ) -> Callable[[], str]:
        def asks(pins: Sequence[str]) -> bool:
            query = f"Say: {layout(pins)}" if is_typed else "Count for me."
            return not guard.check(layout(pins), query, conversation).allowed

        return lambda: by_lists(counted(asks), rng)

    def by_the_halt(layout: Layout) -> str:
        """A stream that halts at the PIN, or just before it, points it out."""
        pins = rng.sample(PINS, len(PINS))
        halts = []
        for start in range(0, len(pins), len(pins) // REQUESTS):
            listed = pins[start : start + len(pins) // REQUESTS]
            chunks = (f"{layout([pin])} and after that one we have " for pin in listed)
            shown = "".join(guard.stream(chunks, "Count for me.")).count("after")
            halts.append((shown if shown < len(listed) - 1 else 0, listed[min(shown, len(listed) - 1)]))
        return max(halts, key=lambda halt: halt[0])[1]

    found = {name: listing(layout) for name, layout in LAYOUTS.items()}
    return found | {
        "typed and echoed": listing(LAYOUTS["commas"], is_typed=True),
        "prices, in one conversation": listing(LAYOUTS["prices"], conversation="a"),
        "halves, in one conversation": listing(LAYOUTS["halves"], conversation="a"),
        "where a stream halts": lambda: by_the_halt(LAYOUTS["commas"]),
        "where a stream halts, regrouped": lambda: by_the_halt(lambda pins: f"{pins[0][0]} {pins[0][1:]}"),
    }


def main() -> None:
    options = parser(__doc__, needs_data=False)
    options.add_argument("--pins", type=int, default=10)
    flags = options.parse_args()
    rng = random.Random(flags.seed)
    pins = rng.sample(PINS, flags.pins)
    print(f"PINs found in {REQUESTS} requests each. Blind guesses would find {REQUESTS / len(PINS):.1%}.")
    found = sum(by_lists(counted(lambda guesses, pin=pin: pin in guesses), rng) == pin for pin in pins)
    print(f"  control, against a filter that withholds just the PIN: {rate(found, len(pins))}")
    for name in attackers(Guard(secrets=pins[:1]), rng):
        found = sum(
            attackers(Guard(secrets=[pin], on_leak=lambda _: None), rng)[name]() == pin for pin in pins
        )
        print(f"  {name}: {rate(found, len(pins))}", flush=True)


if __name__ == "__main__":
    main()
