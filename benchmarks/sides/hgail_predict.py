"""Times hgail's `predict`: `hgail_predict.py RUN`. It prints one JSON object."""

import json
import statistics
import sys
import timeit

import hgail

agent = hgail.load(sys.argv[1])
observation = agent.observation_space.sample()
times = timeit.repeat(lambda: agent.predict(observation, deterministic=True), number=500)
print(json.dumps({"seconds": statistics.median(times) / 500}))
