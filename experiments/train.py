"""Learn from an environment's reward, and draw the curve.

python experiments/train.py --env CartPole-v1 --method trpo
"""

import hgail
from hgail.cli.main import main

if __name__ == "__main__":
    args = hgail.parse_args()  # Every flag of `hgail train`.
    run = hgail.train(args)
    print(hgail.evaluate(run))
    main(["plot", str(run), "--out", f"{run}/curve.png"])
