import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import hgail
from hgail.domains.textworld import coins
from hgail.domains.textworld.commands import Commands
from hgail.domains.textworld.environment import TextWorld
from hgail.domains.textworld.words import PARTS

textworld = pytest.importorskip("textworld", reason='it needs: pip install ".[textworld]"')
pytestmark = pytest.mark.filterwarnings("ignore:Game .* is not fully supported")

LEVEL = 103  # Three rooms on the way to the coin, and three dead ends.
TAKE_EAST = [1, 2]


@pytest.fixture(scope="module", autouse=True)
def made(tmp_path_factory):
    """The folders that were made when two threads asked for one game, in a damaged cache."""
    cache, made, make = tmp_path_factory.mktemp("games"), [], coins._make
    folder = cache / f"textworld-{textworld.__version__}" / f"coins-{LEVEL}-0"
    for left in (folder, folder.with_suffix(".partial")):
        left.mkdir(parents=True)
        (left / "chart.json").write_text("[")
    with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor(2) as pool:
        patch.setattr(coins, "cache_folder", lambda: cache)
        patch.setattr(coins, "_make", lambda *args: made.append(args[0]) or make(*args))
        list(pool.map(coins.coin_game, [LEVEL] * 2, [0] * 2))
        yield made


@pytest.fixture(scope="module")
def story():
    return coins.coin_game(LEVEL, 0).story


@pytest.fixture(scope="module")
def solution(story):
    commands = TextWorld().commands.all_texts()
    walkthrough = textworld.Game.load(str(story.with_suffix(".json"))).metadata["walkthrough"]
    return [divmod(commands.index(command), 5) for command in walkthrough]


def spelled(env, tokens):
    """The names of parts and the words of commands among `tokens`."""
    names = (*PARTS, *env.vocabulary.command_words)
    return [names[token] for token in tokens if token < len(names)]


def test_a_real_episode_ends_with_the_coin(solution):
    env = hgail.make_env("hgail/TextWorld-v0", {"level": LEVEL, "live": True}).make("ansi")
    observation, _ = env.reset(seed=0)
    assert env.observation_space.contains(observation)
    outcomes = [env.step(action)[1:] for action in solution]
    assert outcomes[:-1] == [(0, False, False, {"is_success": False})] * 2
    assert outcomes[-1] == (1, True, False, {"is_success": True})
    assert "> take coin\nYou pick up the coin" in env.render()


def test_the_quest_does_not_give_the_route_away():
    env = TextWorld(LEVEL, parts=["quest"], history=1)
    assert not {"north", "south", "east", "west"} & set(spelled(env, env.reset()[0]["state"]))


def test_the_transition_table_answers_as_the_interpreter_does_and_a_file_as_its_seed(story):
    envs = TextWorld(LEVEL), TextWorld(game=str(story))
    rng, wins = np.random.default_rng(0), 0
    np.testing.assert_equal(*(env.reset() for env in envs))
    while wins < 2:
        action = rng.integers([2, 5])
        tabulated, live = (env.step(action) for env in envs)
        if tabulated[2]:  # The last words count the turns, and nothing follows from them.
            assert tabulated[1:] == live[1:]
            tabulated, live, wins = *(env.reset() for env in envs), wins + 1
        np.testing.assert_equal(tabulated, live)


def test_the_history_is_newest_first_and_repeats_no_state(solution):
    env = TextWorld(LEVEL, history=3)
    start, _ = env.reset()
    moved = env.step(solution[0])[0]
    assert spelled(env, moved["event"])[:2] == ["previous_action", "go"]
    assert len(moved["event"]) == 3 and not len(start["history"])
    failed = env.step(TAKE_EAST)[0]
    np.testing.assert_equal(failed["state"], moved["state"])
    assert spelled(env, failed["event"])[:4] == ["previous_action", "take", "east", "feedback"]
    np.testing.assert_equal(failed["history"], np.append(moved["event"], moved["history"]))
    np.testing.assert_equal(moved["history"], start["state"][: len(moved["history"])])


def test_many_games_are_evaluated_on_unseen_ones(story, monkeypatch):
    asked, game = [], coins.coin_game(LEVEL, 0)
    monkeypatch.setattr(
        "hgail.domains.textworld.environment.coin_game", lambda _, seed: asked.append(seed) or game
    )

    def seeds_of(env):
        asked.clear()
        fresh = env.make()
        for seed in range(40):
            fresh.reset(seed=seed)
        return set(asked)

    many = hgail.make_env("hgail/TextWorld-v0", {"seed": 5, "n_games": 3, "n_unseen": 4})
    splits = many, many.for_evaluation(), many.for_evaluation({"split": "validation"})
    train, test, validation = map(seeds_of, splits)
    assert train == {5, 6, 7} and len(train | test | validation) == 11
    assert seeds_of(hgail.make_env("hgail/TextWorld-v0", {"seed": 5}).for_evaluation()) == {5}


def test_a_game_is_made_once_by_rivals_and_over_what_a_kill_left(made, story):
    assert made == [story.parent]
    assert not story.parent.with_suffix(".partial").exists()
    assert coins._read(story.parent) == coins.coin_game(LEVEL, 0)


def test_a_game_of_ones_own_brings_its_verbs_and_objects(tmp_path):
    maker = textworld.GameMaker()
    room, table, mug = maker.new_room("den"), maker.new("s", "table"), maker.new("o", "tin mug")
    room.add(table, mug)
    maker.set_player(room)
    maker.set_quest_from_commands(["take tin mug", "put tin mug on table"])
    env = TextWorld(game=maker.compile(str(tmp_path / "den.z8")))
    assert all("{}" in verb for verb in env.commands.verbs)  # Stored runs depend on this list.
    verb, thing = env.commands.verbs.index, env.commands.objects.index
    env.reset()
    assert env.step([verb("take {}"), thing("tin mug"), 0])[1] == 0
    assert env.step([verb("put {} on {}"), thing("tin mug"), thing("table")])[1:3] == (1, True)


def test_the_walkthrough_of_a_cooking_game_can_be_typed_and_wins(tmp_path):
    from textworld.challenges import cooking

    options = textworld.GameOptions()
    options.seeds, options.path = 1, str(tmp_path / "cooking.z8")
    settings = cooking.build_argparser().parse_args(["--take", "1", "--cook", "--cut"])
    game = cooking.make(vars(settings), options)
    env = TextWorld(game=textworld.generator.compile_game(game, options))
    texts, walkthrough = env.commands.all_texts(), game.metadata["walkthrough"]
    assert "prepare meal" in walkthrough
    env.reset()
    actions = [np.unravel_index(texts.index(text), env.action_space.nvec) for text in walkthrough]
    _, rewards, _, _, infos = zip(*map(env.step, actions), strict=True)
    assert infos[-1]["is_success"] and sum(rewards) == game.max_score

    chosen = TextWorld(game=options.path, verbs=["prepare meal", "eat"], objects=["meal"])
    assert chosen.commands.all_texts() == ["prepare meal", "eat meal"]


def test_a_verb_with_a_full_stop_takes_no_object():
    assert Commands(("wait.", "eat"), ("egg",)).all_texts() == ["wait", "eat egg"]


def test_a_verb_with_no_placeholder_takes_one_object():
    commands = Commands(("go", "put {} on {}"), ("up", "it"))
    assert commands.space.nvec.tolist() == [2, 2, 2]
    assert (commands.text([0, 0, 1]), commands.text([1, 1, 0])) == ("go up", "put it on up")


def test_lstm_dqn_learns_the_shortest_way(solution, tmp_path):
    settings = {"level": LEVEL, "parts": ["description"], "history": 1}
    run = hgail.train(
        env="hgail/TextWorld-v0",
        env_kwargs=settings,
        method="dqn",
        encoder='lstm{"size": 8, "embedding": 8}',
        reward_source="episodic",
        reward_source_scale=0.1,
        discount=0.5,
        n_itr=15,
        batch_size=200,
        n_envs=20,
        dqn_steps=24,
        dqn_batch_size=32,
        dqn_learning_rate=0.02,
        dqn_lookahead=1,
        dqn_rewarded_share=0.25,
        exp_dir=tmp_path,
        quiet=True,
    )
    scores = hgail.evaluate(run)
    assert (scores["success_rate"], scores["mean_length"]) == (1, len(solution))


@pytest.mark.parametrize("files", [["other.z8"], ["other.z5", "other.json"]])
def test_a_game_whose_score_cannot_be_read_is_refused(story, tmp_path, files):
    for name, source in zip(files, [story, story.with_suffix(".json")], strict=False):
        shutil.copy(source, tmp_path / name)
    with pytest.raises(hgail.InputError, match="every reward would be 0"):
        TextWorld(game=str(tmp_path), verbs=["go"], objects=["north"])


def test_a_game_that_jericho_knows_needs_no_json(story, solution, tmp_path):
    known = shutil.copy(story, tmp_path / "tw-coins.z8")  # Jericho recognises this prefix.
    verbs, objects = TextWorld().commands
    env = TextWorld(game=str(known), verbs=verbs, objects=objects)
    env.reset()
    assert [env.step(action)[1] for action in solution] == [0, 0, 1]


def test_files_that_are_no_games_are_refused(story, tmp_path):
    (tmp_path / "cut.z8").write_bytes(story.read_bytes()[:100_000])
    (tmp_path / "empty.z8").touch()
    shutil.copy(story, tmp_path / "alone.z8")
    complaints = {"cut": "damaged", "empty": "damaged", "alone": "alone.json", "none": "no game"}
    for name, complaint in complaints.items():
        with pytest.raises(hgail.InputError, match=complaint):
            TextWorld(game=str(tmp_path / f"{name}.z8"))


@pytest.mark.parametrize(
    "settings",
    [{"level": 151}, {"split": "dev"}, {"parts": ["map"]}, {"history": 0}, {"verbs": "go"}],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(hgail.InputError, match=f"(?i){next(iter(settings))}"):
        TextWorld(**settings)


@pytest.mark.parametrize("number", [-1, 1])
def test_a_game_outside_the_set_is_refused(number):
    with pytest.raises(hgail.InputError, match=f"number is {number}, .* from 0 to 0"):
        TextWorld(LEVEL).reset(options={"game": number})


def test_without_the_package_it_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "textworld", None)
    with pytest.raises(hgail.InputError, match=r'pip install ".\[textworld\]"'):
        hgail.make_env("hgail/TextWorld-v0")
