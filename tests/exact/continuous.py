"""Random chains in continuous time, and their values: a matrix exponential in 70 digits where time
is bounded, and otherwise the embedded chain in fractions."""

from __future__ import annotations

import decimal
import itertools
import math
import operator
import random
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction

from models import literal
from oracle import ONE, ZERO, Choice, Mdp, States, Value, indicator, long_run, reachable, until

DIGITS = decimal.Context(prec=70, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX)
ERROR = Fraction(1, 10**35)  # relative, of a value from the exponential
TINY = Decimal("1e-400")  # stands for anything smaller, whose fraction would have too many digits

Matrix = list[list[Decimal]]


def to_decimal(number: Value) -> Decimal:
    return Decimal(number.numerator) / number.denominator


def product(left: Matrix, right: Matrix) -> Matrix:
    columns = list(zip(*right))
    return [[sum(map(operator.mul, row, column)) for column in columns] for row in left]


def exponential(generator: list[list[Fraction]], time: Fraction) -> Matrix:
    """The diagonal is raised until no entry is negative, so that each keeps its own digits."""
    size = len(generator)
    shift = max(-generator[k][k] for k in range(size))
    squarings = 10 + math.ceil(shift * time).bit_length()
    length = time / 2**squarings
    step = [[to_decimal((rate + shift * (i == j)) * length) for j, rate in enumerate(row)]
            for i, row in enumerate(generator)]
    power = [[Decimal(i == j) for j in range(size)] for i in range(size)]
    for term in range(size + 14, 0, -1):
        power = [[entry / term + (i == j) for j, entry in enumerate(row)]
                 for i, row in enumerate(product(step, power))]
    scale = to_decimal(-shift * length).exp()
    power = [[entry * scale for entry in row] for row in power]
    for _ in range(squarings):
        power = product(power, power)
    return power


@dataclass
class Ctmc:
    rates: list[dict[int, Fraction]]  # with self-loops; none in a deadlock
    state_rewards: list[Fraction]
    rewards: list[Fraction]  # for a unit of time, with those of the jumps
    goal: States
    safe: States
    initial: int

    @property
    def states(self) -> States:
        return frozenset(range(len(self.rates)))

    def embedded(self, rewards: list[Fraction] | None = None) -> Mdp:
        """With the rewards until the next jump."""
        rows = [row or {state: ONE} for state, row in enumerate(self.rates)]
        return [[Choice("", {t: rate / sum(row.values()) for t, rate in row.items()},
                        reward / sum(row.values()))]
                for row, reward in zip(rows, rewards or self.rewards)]

    def long_run(self, rewards: list[Value]) -> list[Value]:
        """Of the uniformised chain, in which every step takes equally long."""
        uniform = 1 + max(sum(row.values()) for row in self.rates)
        chain = []
        for state, row in enumerate(self.rates):
            to = {t: rate / uniform for t, rate in row.items() if t != state}
            chain.append([Choice("", to | {state: ONE - sum(to.values())}, rewards[state])])
        return long_run(chain)

    def after(self, time: Fraction, values: list[Value], held: States = frozenset(),
              rewards: list[Fraction] | None = None) -> list[Value]:
        """The expected value of the state at that time, and the rewards until then."""
        size = len(self.rates)
        generator = [[ZERO] * (size + 1) for _ in range(size + 1)]
        for state in self.states - held:
            for successor, rate in self.rates[state].items():
                generator[state][successor] += rate
                generator[state][state] -= rate
            generator[state][size] = rewards[state] if rewards else ZERO
        with decimal.localcontext(DIGITS):
            column = [[to_decimal(value)] for value in [*values, ONE]]
            found = product(exponential(generator, time), column)[:size]
        return [Fraction(max(value, TINY) if value > 0 else value) for value, in found]

    def until(self, left: States, right: States, first: Fraction, last: Fraction | None,
              negated: bool = False) -> list[Value]:
        """The probability of `left U[first,last] right`, or of its negation."""
        chain, stuck = self.embedded(), self.states - left
        if last is None:
            values = [1 - v if negated else v for v in until(chain, left, right, True)]
        else:
            values = self.after(last - first,
                                indicator(chain, self.states - right if negated else right),
                                right | stuck)
        if first == 0:
            return values
        return self.after(first, [Fraction(negated) if s in stuck else value
                                  for s, value in enumerate(values)], stuck)


@dataclass(frozen=True)
class Command:
    action: str
    source: int
    updates: list[tuple[Fraction, int]]  # a rate may be 0, and a target may come twice


def draw_commands(rng: random.Random, size: int, actions: list[str],
                  exponents: list[int]) -> list[Command]:
    def update(target: int) -> tuple[Fraction, int]:
        digit = rng.choice([0, 1, 1, 1, 2, 2, 3, 3, 5, 7, 7, 9])
        return digit * Fraction(10) ** rng.choice(exponents), target

    return [Command(rng.choice(actions), source,
                    [update(rng.choice([(source + 1) % size, rng.randrange(size)]))
                     for _ in range(rng.randint(1, 2))])
            for source in range(size) for _ in range(rng.choice([0, 1, 1, 2, 2, 2, 2, 3, 3, 3]))]


def draw_ctmc(rng: random.Random, exponents: list[int],
              reward_exponents: list[int] | None = None) -> tuple[Ctmc, str]:
    """Two modules, which synchronise on `both`, and their text. Rates have those exponents."""
    width, height = rng.choice([(3, 2), (4, 2), (5, 2), (3, 3), (5, 1), (8, 1)])
    size = width * height
    first = draw_commands(rng, width, ["", "own", "both"], exponents)
    second = draw_commands(rng, height, ["", "both"], [0])
    scale = reward_exponents or rng.choice([[0], [0, 3, -3], [-12, 0, 9]])

    def draw_rewards() -> list[Fraction]:
        density = rng.choice([0, 0.2, 0.5, 1])
        return [rng.randint(1, 3) * Fraction(10) ** rng.choice(scale) * (rng.random() < density)
                for _ in range(size)]

    of_state = draw_rewards()
    of_action = {action: draw_rewards()
                 for action in sorted({command.action for command in first + second})}
    is_shared = all(any(c.action == "both" for c in module) for module in (first, second))
    rates: list[dict[int, Fraction]] = [{} for _ in range(size)]
    rewards = list(of_state)
    for state in range(size):
        y, x = divmod(state, width)
        xs, ys = ([(c.action, *update) for c in module if c.source == at for update in c.updates]
                  for module, at in ((first, x), (second, y)))
        alone = [(a, rate, t + y * width) for a, rate, t in xs]
        alone += [(a, rate, x + t * width) for a, rate, t in ys]
        moves = [move for move in alone if not (is_shared and move[0] == "both")]
        moves += [(a, p * q, s + t * width) for (a, p, s), (b, q, t) in itertools.product(xs, ys)
                  if a == b == "both"]
        for action, rate, target in moves:
            if rate > 0:
                rates[state][target] = rates[state].get(target, ZERO) + rate
                rewards[state] += rate * of_action[action][state]

    goal, unsafe = (frozenset(rng.sample(range(size), rng.randint(1, 2))) for _ in range(2))
    model = Ctmc(rates, of_state, rewards, goal, frozenset(range(size)) - unsafe, 0)
    model = replace(model, initial=max(rng.choices(sorted(model.safe - goal), k=3),
                                       key=lambda s: len(reachable(model.embedded(), s))))

    lines = [rng.choice(["ctmc", "stochastic"]), f"formula s = x + {width}*y;"]
    for name, count, start, module in (("x", width, model.initial % width, first),
                                       ("y", height, model.initial // width, second)):
        lines += [f"module of_{name}", f"  {name} : [0..{count}] init {start};"]
        lines += [f"  [{c.action}] {name}={c.source} -> "
                  + " + ".join(f"{literal(rate)} : ({name}'={t})" for rate, t in c.updates) + ";"
                  for c in module]
        lines.append("endmodule")
    lines += [f'label "goal" = {"|".join(f"s={s}" for s in sorted(goal))};',
              f'label "safe" = {"&".join(f"s!={s}" for s in sorted(unsafe))};',
              'rewards "r"', "  false : 0;"]
    for prefix, amounts in [("", of_state), *((f"[{a}] ", r) for a, r in of_action.items())]:
        lines += [f"  {prefix}s={s} : {literal(r)};" for s, r in enumerate(amounts) if r]
    return model, "\n".join([*lines, "endrewards", ""])
