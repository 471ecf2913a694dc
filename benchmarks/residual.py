"""Compression above order 1 beside the whole chains, with every fifth trail held out."""

import gzip

import trailchain as tc
from benchmarks.harness import public_log

RESIDUAL = [(2, 256), (3, 256), (2, 2048)]


def main() -> None:
    for name in ("wikispeedia.ngram.gz", "us_flights.ngram.gz"):
        with gzip.open(public_log(name), "rt") as lines:
            trails = [line.strip().split(",") for line in lines]
        seen = tc.count([trail for number, trail in enumerate(trails, 1) if number % 5], max_order=3)
        held = tc.count(trails[4::5], max_order=3)
        models = {f"order {order}": tc.fit(seen, method="fixed", order=order) for order in (1, 2)}
        for order, size in RESIDUAL:
            model = tc.fit(seen, method="compress", residual=True, order=order, distributions=size)
            models[f"residual, order {order}, at most {size}"] = model
        first = models["order 1"].to_dict()["distributions"]
        for title, model in models.items():
            more = model.to_dict()["distributions"] - first
            print(f"{name}, {title}: {model.score(held).bits_per_step:.3f} bits, {more:,} more distributions")


if __name__ == "__main__":
    main()
