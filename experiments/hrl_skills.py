"""Draw the maze's skills, as pre-training left them and after learning the way to the goal.

python experiments/hrl_skills.py --out results
"""

import numpy as np
from hrl_tasks import MAZE, parser_for, train_or_reuse

import hgail
from hgail.envs.compiled.point_maze import WALLS, PointMaze
from hgail.suite.figures import PALETTE, add_footnote, canvas

STAGES = {"warm_start": "After pre-training", "latest": "After learning the task"}


def main() -> None:
    args = parser_for(__doc__).parse_args()
    run = train_or_reuse(args.exp_dir / "tasks", MAZE, "hrl", args.seeds[0])
    scenery, cells = PointMaze().scenery, np.argwhere(~WALLS).astype(np.float32)
    with canvas(args.out / "hrl_skills.png", (8.6, 4.0)) as figure:
        for axes, (checkpoint, title) in zip(figure.subplots(1, 2), STAGES.items(), strict=True):
            axes.imshow(scenery.image(height=640), extent=scenery.extent, alpha=0.5)
            agent = hgail.load(run, checkpoint=checkpoint)
            for skill in range(run.options.latent_dim[0]):
                actions, _ = agent.predict(cells, latent=skill)
                look = {"color": PALETTE[skill], "scale": 2, "scale_units": "xy", "width": 0.005}
                axes.quiver(*cells.T, *actions.T, label=f"skill {skill}", **look)
            axes.set(title=title, xlabel="x", ylabel="y")
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
        add_footnote(figure, "Each skill's likeliest action in each cell. The goal is yellow.")


if __name__ == "__main__":
    main()
