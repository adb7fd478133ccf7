"""Imitate demonstrations with a hierarchy, showing each part on the way.

python experiments/imitate.py --env Pendulum-v1 --expert_filepath demos.npz
"""

import hgail

if __name__ == "__main__":
    args = hgail.parse_args()  # Every flag of `hgail train`.
    env = hgail.make_env(args)

    levels = hgail.build_hierarchy(args, env)
    for level in levels:
        rewards = ", ".join(level.reward_handler.terms)
        print(f"level {level.depth} chooses from {level.algo.env.action_space}; rewards: {rewards}")

    # A level could be altered here, before the one loop trains them all, lowest first.
    run = hgail.train(args, levels=levels)
    print(
        f"expert: {run.variant['expert_return']}, policy: {hgail.evaluate(run)['mean_return']:.1f}"
    )

    observation, _ = env.reset(seed=0)
    action, state = hgail.load(run).predict(observation)
    print(f"the first action is {action}, under the latents {state.latents}")
