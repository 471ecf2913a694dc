"""Fits vlmc's Bayesian context tree: TRAIN DEPTH [TEST]. Trails are lines of state numbers from 1."""

import json
import math
import sys
from collections import Counter
from pathlib import Path

import vlmc

depth = int(sys.argv[2])


def padded(line: str) -> list[int]:
    """0 is the reset state. vlmc conditions on a row's first `depth` symbols, so it fits the steps that we do."""
    return [*[0] * depth, *map(int, line.split()), 0]


trails = [padded(line) for line in Path(sys.argv[1]).read_text().splitlines()]
model = vlmc.VLMC(1 + max(map(max, trails)), max_depth=depth)
model.fit(trails)
result = {"contexts": model.node_count}
if len(sys.argv) > 3:
    steps: Counter[tuple[int, ...]] = Counter()
    for trail in map(padded, Path(sys.argv[3]).read_text().splitlines()):
        steps.update(zip(*(trail[place:] for place in range(depth + 1)), strict=False))
    bits = -sum(n * math.log2(model.predict_proba(list(step[:-1]))[step[-1]]) for step, n in steps.items())
    result["bits_per_step"] = bits / steps.total()
print(json.dumps(result))
