import copy
import functools

import gymnasium
import pytest

import hgail
from hgail.cli.main import main
from hgail.domains.conversation.wrapper import Conversation, Reply
from tests.structured_toys import BestLegal

ENV = "hgail:hgail/Conversation-v0"
ASK, SEND = 4, 9


def starts():
    """One for each direction of the goal."""
    envs = [gymnasium.make(ENV).env.env.env for _ in range(12)]
    firsts = [env.reset(seed=seed)[0] for seed, env in enumerate(envs)]
    return {env.unwrapped.direction: (env, seen) for env, seen in zip(envs, firsts, strict=True)}


def best_return(actions):
    """The optimum over all policies, by a search over what the agent can know."""
    known = {}

    def key(env):
        grid, guide = env.unwrapped, env.partner
        return str((grid.position, grid.goal, grid.cells, vars(guide), env._message[-1:]))

    @functools.cache
    def step(state, action):
        env = copy.deepcopy(known[state])
        seen, reward, ended, _, _ = env.step(action)
        known[key(env)] = env
        return key(env), str([part.tolist() for part in seen.values()]), reward, ended

    @functools.cache
    def total(states, left):
        def after(action):
            outcomes, groups = [step(state, action) for state in states], {}
            for state, seen, reward, ended in outcomes:
                groups.setdefault((seen, reward), []).extend([] if ended else [state])
            later = sum(total(tuple(group), left - 1) for group in groups.values())
            return sum(outcome[2] for outcome in outcomes) + later

        return max(map(after, actions)) if left and states else 0

    envs = {way: env for way, (env, _) in starts().items()}
    known |= {key(env): env for env in envs.values()}
    return sum(total(tuple(key(envs[way]) for way in axis), 10) for axis in ("ns", "ew")) / 4


def test_asking_returns_6_and_guessing_4():
    assert best_return(range(10)) == 6.0
    assert best_return([action for action in range(10) if action != ASK]) == 4.0


def test_the_dialogue_is_heard_and_rendered():
    env = gymnasium.make(ENV, render_mode="ansi")
    env.reset(seed=0)
    assert env.step(ASK)[0]["uttered"].tolist() == [1, 0, 0, 0, 0]
    way = env.step(SEND)[0]["reply"].argmax() - 1
    steps = [env.step(action) for action in (ASK + 1 + way, SEND, way, way)]
    assert [step[1] for step in steps] == [-1, 0, -1, 9] and steps[-1][4]["is_success"]
    word = "nesw"[way]
    assert env.render().startswith(f"agent: h\npartner: {word}\nagent: {word}\npartner: {word}\n")


class Parrot:
    vocabulary = ("yes", "no", "maybe")

    def reset(self, env):
        pass

    def reply(self, message, env):
        return Reply(message, len(message))


def test_any_environment_can_be_wrapped_and_keeps_its_mask():
    env = Conversation(BestLegal(), Parrot, talk_cost=0.5, observe_utterance=False)
    _, info = env.reset(seed=0)
    assert info["action_mask"].tolist() == [*env.unwrapped.mask, 1, 1, 1, 1]
    *_, (seen, reward, ended, _, _) = (env.step(action) for action in (4, 6, 7))
    assert seen in env.observation_space and seen["reply"].tolist() == [1, 0, 1]
    assert reward == 1.5 and not ended
    with pytest.raises(hgail.InputError, match="Discrete actions"):
        Conversation(gymnasium.make("Pendulum-v1"), Parrot)
    with pytest.raises(hgail.InputError, match="talk_cost is '1'"):
        Conversation(BestLegal(), Parrot, talk_cost="1")


def test_the_flag_file_learns_to_ask_and_render_prints_it(tmp_path, request, capsys):
    flags = hgail.parse_args([f"@{request.config.rootpath}/experiments/configs/conversation.args"])
    run = hgail.train(flags, exp_dir=str(tmp_path), quiet=True)
    assert hgail.evaluate(run)["mean_return"] == 6.0
    assert not main(["render", str(run.path)])
    assert "--- episode 0, step 6, return 6\nagent: h\npartner: " in capsys.readouterr().out
    assert hgail.render(run, tmp_path / "talk.gif") == 7
