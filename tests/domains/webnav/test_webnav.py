import gzip

import numpy as np
import pytest

import hgail
from hgail.domains.webnav.navigation import STOP, WebNav, greedy
from hgail.domains.webnav.sources import read_games, read_links
from hgail.domains.webnav.web import SPLITS

SMALL = {"n_articles": 300}


def episode(env, act, seed):
    (seen, _), total, ended = env.reset(seed=seed), 0.0, False
    while not ended:
        assert seen in env.observation_space
        seen, reward, ended, _, info = env.step(act(seen))
        total += reward
    return total, info


@pytest.mark.parametrize(
    "text",
    [
        "# A comment\n\nNew York\tb\nb\tc\n",
        '\ufeffsource,target,weight\r\n"New York", b,1\r\nb,c,2\r\n,,\r\n',
        "New York;b\nb;c",
        '"New York"  b\nb c \n',
    ],
)
def test_an_edge_list_is_read_however_it_was_saved(tmp_path, text):
    (tmp_path / "links.tsv.gz").write_bytes(gzip.compress(text.encode()))
    assert read_links(tmp_path) == [("New York", "b"), ("b", "c")]


def test_a_broken_edge_list_names_its_line(tmp_path):
    (tmp_path / "edges").write_text("a b\n\nc\n")
    with pytest.raises(hgail.InputError, match="Line 3"):
        read_links(tmp_path / "edges")


def test_games_give_a_start_and_a_target(tmp_path):
    (tmp_path / "paths_finished.tsv").write_text("ip\t1\t9\ta;b;<;c\tNULL\n")
    (tmp_path / "paths_unfinished.tsv").write_text("ip\t1\t9\td;e\tf\ttimeout\n")
    assert read_games(tmp_path) == [("a", "c"), ("d", "f")]


def test_evaluation_has_unseen_targets_and_no_help():
    training = hgail.make_env("hgail/WebNav-v0", SMALL | {"shaping": 1, "oracle": True})
    evaluation, targets = training.for_evaluation(), []
    for env in (training.unwrapped, evaluation.unwrapped):
        targets.append({env.reset(seed=seed) and env.target for seed in range(200)})
    assert len(targets[1]) > 30 and not targets[0] & targets[1]
    assert episode(evaluation, lambda _: STOP, 0) == (-10, {"is_success": False})
    assert sum(len(env.web.targets_of(split)) for split in SPLITS) == 300


def test_shaping_adds_the_same_to_every_way_of_playing():
    plain, shaped = WebNav(**SMALL), WebNav(**SMALL, shaping=2)
    for act in (greedy, lambda _: STOP, lambda _: 1):
        bonus = episode(shaped, act, 0)[0] - episode(plain, act, 0)[0]
        assert bonus == 2 * plain.web.distances_to(plain.target)[plain.path[0]]
        assert len(plain.path) <= 7


def test_the_oracle_follows_a_shortest_path_whose_place_in_the_beam_is_random():
    env, places = WebNav(**SMALL, oracle=True, beam_size=3), []
    for seed in range(200):
        env.reset(seed=seed)
        links = env.web.distances_to(env.target)
        places.append(np.sign(links[env.beam[1]] - links[env.beam[2]]))
        assert episode(env, lambda _: STOP, seed)[0] == 1  # Only the last pick was right.
        assert links[env.path].tolist() in ([2, 1, 0], [3, 2, 1, 0])
    assert abs(np.mean(places)) < 0.15 < np.std(places)


def test_the_beam_does_not_depend_on_the_gold_path():
    env = WebNav(**SMALL, beam_size=3)
    for seed in range(20):
        env.reset(seed=seed)
        beam = set(env.beam)
        env._target_distances = env._target_distances[::-1]
        env._observe()
        assert set(env.beam) == beam


def test_greedy_walks_on_wikispeedia(data):
    env = WebNav(str(data / "wikispeedia"), "validation")
    assert len(env.web.names) == 4592 and max(map(len, env.web.links)) == 294
    assert 0.78 < np.mean([episode(env, greedy, i)[1]["is_success"] for i in range(300)]) < 0.92
