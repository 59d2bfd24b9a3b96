"""Runs in the peers' environment: prints the interval that OBP gives for each line of IPW scores."""

import json
import sys

import numpy as np
from obp.utils import estimate_confidence_interval_by_bootstrap

found = (
    estimate_confidence_interval_by_bootstrap(scores, n_bootstrap_samples=200, random_state=seed)
    for seed, scores in enumerate(np.load(sys.argv[1]))
)
print(json.dumps([list(own.values())[1:] for own in found]))
