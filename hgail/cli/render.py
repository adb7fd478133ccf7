"""`hgail render`."""

import argparse
import sys

from hgail.cli.player_flags import add_playing_arguments, playing_options
from hgail.cli.run_flags import checkpoint_name


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_playing_arguments(parser, n_traj=1)
    parser.add_argument(
        "--out", metavar="F", help="the video, F.gif or F.mp4; without it, text is printed"
    )
    parser.add_argument("--latent", type=int, metavar="N", help="fix level 0's skill")
    parser.add_argument(
        "--max_frames", type=int, default=1000, metavar="N", help="the frame limit (default 1000)"
    )


def run(args: argparse.Namespace) -> None:
    options = playing_options(args)
    if args.out is None:
        from hgail.suite.playback import transcript

        print(transcript(latent=args.latent, max_frames=args.max_frames, **options))
        print(f"from {checkpoint_name(options)}", file=sys.stderr)
        return
    from hgail.suite.video import render

    frames = render(out=args.out, latent=args.latent, max_frames=args.max_frames, **options)
    print(f"{args.out}: {frames:,} frames from {checkpoint_name(options)}")
