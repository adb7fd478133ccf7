"""A wrapper that adds a conversation partner to any environment with discrete actions."""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import gymnasium
import numpy as np
from gymnasium import spaces

from hgail.data.masks import MASK, has_mask
from hgail.errors import InputError, require_number
from hgail.options.references import Reference


class Reply(NamedTuple):
    words: Sequence[str] = ()
    reward: float = 0.0
    observation: Any = None  # The new inner observation, if the partner changed the environment.


class Partner(Protocol):
    """A partner is built as `factory()`. It may read and change the inner environment."""

    @property
    def vocabulary(self) -> Sequence[str]:
        """The words that the agent may say and hear."""

    def reset(self, env: gymnasium.Env) -> None:
        """Prepare for a new episode."""

    def reply(self, message: Sequence[str], env: gymnasium.Env) -> Reply:
        """Reply to the words uttered since the last message. There may be none."""


class Conversation(gymnasium.Wrapper):
    """The actions are those of the inner environment, then one per word, then "send".

    Talking costs `talk_cost` per step and does not step the inner environment. The inner time limit
    therefore ignores talking, so the wrapped environment needs its own.
    """

    def __init__(
        self,
        env: gymnasium.Env,
        partner: Any,
        talk_cost: float = 1.0,
        observe_utterance: bool = True,
    ) -> None:
        super().__init__(env)
        if not isinstance(env.action_space, spaces.Discrete):
            raise InputError(f"A conversation needs Discrete actions, not {env.action_space}.")
        require_number("talk_cost", talk_cost, -1e6, 1e6)
        partner = Reference.parse(partner).load() if isinstance(partner, str) else partner
        self.partner: Partner = partner() if callable(partner) else partner
        self.words, self.talk_cost = list(self.partner.vocabulary), talk_cost
        if not self.words or len(set(self.words)) < len(self.words):
            raise InputError(f"The vocabulary must list distinct words, but is {self.words}.")
        self.n_moves, self._first_move = int(env.action_space.n), int(env.action_space.start)
        self.action_space = spaces.Discrete(self.n_moves + len(self.words) + 1)

        bag = spaces.MultiBinary(len(self.words))
        self._parts = {"inner": env.observation_space, "reply": bag}
        if observe_utterance:
            self._parts["uttered"] = bag
        if has_mask(env.observation_space):
            self._parts[MASK] = spaces.MultiBinary(int(self.action_space.n))
        self.observation_space = spaces.Dict(self._parts)
        modes = {*env.metadata.get("render_modes", ()), "ansi"}
        self.metadata = {
            **env.metadata,
            "render_modes": sorted(modes),
            "render_tells_episode": True,
        }

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self._inner, self._info = self.env.reset(seed=seed, options=options)
        self.partner.reset(self.env)
        self._message: list[str] = []
        self._last_reply, self._lines = self._bag_of_words(()), list[str]()
        return self._observe(()), self._extend_mask(self._info)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        word, uttered = action - self.n_moves, []
        reward: Any = -self.talk_cost
        terminated = truncated = False
        if word < 0:
            move = action + self._first_move
            self._inner, reward, terminated, truncated, self._info = self.env.step(move)
            self._lines.append(f"(the agent takes action {action})")
        elif word < len(self.words):
            uttered = [self.words[word]]
            self._message += uttered
        else:
            reward += self._send()
        return self._observe(uttered), reward, terminated, truncated, self._extend_mask(self._info)

    def render(self) -> Any:
        """In "ansi" mode, return the dialogue so far and the inner environment's text, if any."""
        if self.render_mode != "ansi":
            return self.env.render()
        has_text = "ansi" in self.env.metadata.get("render_modes", ())
        return "\n".join([*self._lines, *([str(self.env.render())] if has_text else [])])

    def _send(self) -> float:
        message, self._message = self._message, []
        reply = self.partner.reply(message, self.env)
        self._last_reply = self._bag_of_words(reply.words)
        self._inner = self._inner if reply.observation is None else reply.observation
        self._lines += [f"agent: {' '.join(message)}", f"partner: {' '.join(reply.words)}"]
        return reply.reward

    def _observe(self, uttered: Sequence[str]) -> dict[str, Any]:
        observation = {"inner": copy.deepcopy(self._inner), "reply": self._last_reply.copy()}
        if "uttered" in self._parts:
            observation["uttered"] = self._bag_of_words(uttered)
        if MASK in self._parts:
            observation[MASK] = self._extend_mask(self._inner)[MASK]
        return observation

    def _extend_mask(self, entries: dict[str, Any]) -> dict[str, Any]:
        """Return a copy with any action mask extended to the talking actions, which are legal."""
        if entries.get(MASK) is None:
            return dict(entries)
        legal = np.append(np.asarray(entries[MASK]) > 0, np.ones(len(self.words) + 1))
        return {**entries, MASK: legal.astype(np.int8)}

    def _bag_of_words(self, words: Sequence[str]) -> np.ndarray:
        bag = np.zeros(len(self.words), np.int8)
        for word in words:
            if word not in self.words:
                raise InputError(f"The partner said {word!r}, which is not in {self.words}.")
            bag[self.words.index(word)] = 1
        return bag
