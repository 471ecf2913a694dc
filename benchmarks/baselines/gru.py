"""A GRU next-state model in PyTorch, tuned on up to a twentieth of the training trails.

Usage: gru.py TRAIN TEST SEPARATOR SECONDS. Each of four settings trains for SECONDS of CPU on one thread, and its
best checkpoint counts. Prints JSON with the held-out bits a step and MRR at 20 of the best setting.
"""

import copy
import json
import math
import random
import sys
import time
from operator import itemgetter
from pathlib import Path

import torch
from torch import nn
from torch.nn.utils.rnn import PackedSequence

BATCH_STEPS = 1024
LONGEST_PIECE = 200  # of a training trail; held-out trails are scored whole
RATE = 0.006
CHECKPOINTS = 10
MOST_VALIDATION_TRAILS = 10_000


class Network(nn.Module):
    """With many states the input and output embeddings are shared, which overfits less."""

    def __init__(self, states: int, width: int, dropout: float) -> None:
        super().__init__()
        self.embed, self.out = nn.Embedding(states, width), nn.Linear(width, states)
        self.gru, self.drop = nn.GRU(width, width, batch_first=True), nn.Dropout(dropout)
        self.project = nn.Linear(width, width)
        nn.init.normal_(self.embed.weight, std=0.1)
        if states > 1000:
            self.out.weight = self.embed.weight

    def forward(self, batch: PackedSequence) -> tuple[torch.Tensor, torch.Tensor]:
        """The logits and the true next state of each step."""
        current, following = batch.data.T
        embedded = self.drop(self.embed(current))
        hidden = self.gru(PackedSequence(embedded, batch.batch_sizes))[0].data + self.project(embedded)
        return self.out(self.drop(hidden)), following


def batches(trails: list[list[int]]) -> list[PackedSequence]:
    """Neighbouring trails together, as (current, next) pairs with no padding."""
    size, made = max(1, BATCH_STEPS * len(trails) // sum(map(len, trails))), []
    for at in range(0, len(trails), size):
        some = sorted(trails[at : at + size], key=len, reverse=True)
        places = sorted((step, row) for row, trail in enumerate(some) for step in range(len(trail) - 1))
        pairs = torch.tensor([some[row][step : step + 2] for step, row in places])
        made.append(PackedSequence(pairs, torch.tensor([step for step, _ in places]).bincount()))
    return made


@torch.no_grad()
def judge(network: Network, held: list[PackedSequence]) -> tuple[float, float]:
    """Bits a step and MRR at 20. The last slot, for states never seen, is never a hit."""
    network.eval()
    nats = reciprocal = steps = 0.0
    for batch in held:
        logits, following = network(batch)
        nats += nn.functional.cross_entropy(logits, following, reduction="sum").item()
        rank = (logits > logits.gather(1, following[:, None])).sum(1) + 1
        reciprocal += (((rank <= 20) & (following < logits.shape[1] - 1)) / rank).sum().item()
        steps += len(following)
    network.train()
    return nats / steps / math.log(2), reciprocal / steps


def train(
    network: Network, fitted: list[PackedSequence], validation: list[PackedSequence], seconds: float
) -> tuple[float, Network]:
    """AdamW, with a rate that falls to 0 as the time runs out. Gives the best checkpoint and its validation loss."""
    optimiser = torch.optim.AdamW(network.parameters(), RATE, weight_decay=0.05, fused=True)
    start, checkpoints = time.process_time(), []
    while True:
        for batch in random.sample(fitted, len(fitted)):
            spent = (time.process_time() - start) / seconds
            if spent * CHECKPOINTS >= len(checkpoints) + 1:
                checkpoints.append((judge(network, validation)[0], copy.deepcopy(network)))
                if len(checkpoints) == CHECKPOINTS:
                    return min(checkpoints, key=itemgetter(0))
            optimiser.param_groups[0]["lr"] = RATE * max(1 - spent, 0)
            optimiser.zero_grad()
            nn.functional.cross_entropy(*network(batch)).backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1)
            optimiser.step()


def main(train_file: str, test_file: str, separator: str, seconds: str) -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(0)
    random.seed(0)
    lines = [[t.strip().split(separator) for t in Path(f).read_text().splitlines()] for f in (train_file, test_file)]
    number = {state: n for n, state in enumerate(sorted({state for trail in lines[0] for state in trail}), 1)}
    unseen = len(number) + 1
    known, test = ([[0, *(number.get(state, unseen) for state in trail), 0] for trail in part] for part in lines)
    random.shuffle(known)
    cut = min(len(known) // 20, MOST_VALIDATION_TRAILS)
    pieces = [t[at : at + LONGEST_PIECE + 1] for t in known[cut:] for at in range(0, len(t) - 1, LONGEST_PIECE)]
    fitted, validation = batches(pieces), batches(sorted(known[:cut], key=len))
    tried = {}

    def best_of(*settings: tuple[int, float]) -> tuple[int, float]:
        for setting in settings:
            tried[setting] = train(Network(unseen + 1, *setting), fitted, validation, float(seconds))
        return min(tried, key=lambda setting: tried[setting][0])

    _, dropout = best_of((128, 0.1), (128, 0.4))
    best = best_of((64, dropout / 2), (256, dropout))
    bits, mrr = judge(tried[best][1], batches(sorted(test, key=len)))
    grid = [{"width": w, "dropout": d, "validation_bits": loss} for (w, d), (loss, _) in tried.items()]
    print(json.dumps({"bits": bits, "mrr_at_20": mrr, "cpu_seconds": time.process_time(), "tried": grid}))


if __name__ == "__main__":
    main(*sys.argv[1:])
