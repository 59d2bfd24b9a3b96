"""Runs in the peers' environment: prints the time and the values of OBP's probabilities of some slates."""

import json
import sys
import time

import numpy as np
from obp.dataset import SyntheticSlateBanditDataset

inputs = np.load(sys.argv[1])
scores, places = inputs["scores"], inputs["places"]
dataset = SyntheticSlateBanditDataset(n_unique_action=scores.shape[1], len_list=places.shape[1])
found = {}
for kind in ("conditional", "marginal"):
    # Its marginals are slow enough to time on fewer slates.
    count = len(scores) if kind == "conditional" else len(scores) // 50
    start = time.process_time()
    _, marginal, cascade = dataset.obtain_pscore_given_evaluation_policy_logit(
        places[:count].ravel(), scores[:count], return_pscore_item_position=kind == "marginal"
    )
    seconds = (time.process_time() - start) / count
    cascade = cascade.reshape(count, -1)
    conditional = cascade / np.column_stack([np.ones(count), cascade[:, :-1]])
    found[kind] = seconds, (marginal if kind == "marginal" else conditional).ravel().tolist()
print(json.dumps(found))
