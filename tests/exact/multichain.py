"""The best gains of an mdp in fractions, by multichain policy iteration."""

from __future__ import annotations

from dataclasses import replace

from oracle import ZERO, Mdp, Value, end_components, long_run, reachable, solve_chain, worth


def bias_of(chain: Mdp, gains: list[Value]) -> dict[int, Value]:
    """It is 0 at the first state of each closed class."""
    anchors = {min(reachable(chain, s)) for s, kept in enumerate(end_components(chain)) if kept}
    rows = {s: replace(c, reward=c.reward - gains[s]) for s, (c,) in enumerate(chain)
            if s not in anchors}
    return solve_chain(rows, dict.fromkeys(anchors, ZERO))


def best_gains(mdp: Mdp, maximise: bool) -> list[Value]:
    best, policy = max if maximise else min, [choices[0] for choices in mdp]
    while True:
        chain = [[choice] for choice in policy]
        gains = long_run(chain)
        bias = bias_of(chain, gains)
        # The first of equal choices is taken, so the policy changes only for the better.
        better = [best([own, *choices], key=lambda c: (worth(c, gains) - c.reward, worth(c, bias)))
                  for own, choices in zip(policy, mdp)]
        if better == policy:
            return gains
        policy = better
