"""usage: channel_attribution.py TABLE ORDER SEED…

Runs ChannelAttribution's markov_model with its defaults, on every core, and prints its removal effects and seconds.
The package goes online only in install_pro(), which is never called; flg_pro=False hides the banner for it.
"""

import json
import os
import sys
import time

import pandas as pd
from ChannelAttribution import markov_model

table, order, *seeds = sys.argv[1:]
paths, runs = pd.read_csv(table), []
settings = {"var_null": "total_null", "out_more": True, "ncore": os.cpu_count(), "verbose": False, "flg_pro": False}
for seed in seeds:
    start = time.perf_counter()
    found = markov_model(paths, "path", "total_conversions", order=int(order), seed=int(seed), **settings)
    runs.append({"seconds": time.perf_counter() - start, "effects": dict(found["removal_effects"].to_numpy().tolist())})
print(json.dumps(runs))
