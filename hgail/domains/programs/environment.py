"""`hgail/Programs-v0`: program synthesis over tables, rewarded only for the answer."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium

from hgail.data.choices import Pointer
from hgail.data.demonstrations import Demonstrations
from hgail.data.files import existing, times_of_change
from hgail.data.padding import padded
from hgail.domains.programs.generated import generate
from hgail.domains.programs.interpreter import MAX_STATEMENTS, MAX_TOKENS, Draft, interpret
from hgail.domains.programs.observations import MAX_QUESTIONS, observation_space, observe
from hgail.domains.programs.questions import Question
from hgail.domains.programs.values import format_result, is_correct
from hgail.domains.programs.wikitables import read_split
from hgail.errors import require_among, require_whole

SPLITS = ("train", "test", "all")


class Programs(gymnasium.Env):
    """The agent writes one token per step, and is rewarded 1 if the program gives the answer.

    docs/domains/programs.md describes the arguments.
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 2, "render_tells_episode": True}  # noqa: RUF012
    evaluation_kwargs = {"split": "test"}  # noqa: RUF012
    evaluation_episodes = 1000

    def __init__(
        self,
        data: str | None = None,
        split: str = "train",
        n_questions: int = 1080,
        table_seed: int = 0,
        max_statements: int = 3,
        render_mode: str | None = None,
    ) -> None:
        require_among("split", split, SPLITS)
        require_whole("n_questions", n_questions, 1, MAX_QUESTIONS // 2)
        require_whole("table_seed", table_seed, 0, 2**32)
        require_whole("max_statements", max_statements, 1, MAX_STATEMENTS)
        self.max_statements, self.render_mode = max_statements, render_mode
        self._question: Callable[[int], Question]
        if data is None:
            self.n_questions = n_questions * (2 if split == "all" else 1)
            first_held_out = 0 if split == "test" else n_questions
            self._question = lambda number: _cached_question(
                number % n_questions, number >= first_held_out, table_seed, max_statements
            )
        else:
            path = existing(data, "the folder with training.tsv").resolve()
            changed = times_of_change(path, *path.glob("*.tsv"), *path.glob("data/*.tsv"))
            questions = _read(path, split, table_seed, changed)
            self.n_questions, self._question = len(questions), questions.__getitem__
        self.observation_space = observation_space(max_statements)
        self.action_space = Pointer(MAX_TOKENS, over="tokens")

    def start(self, question: int | Question) -> Draft:
        """Return the empty program for a question, given as an index or as a `Question`."""
        if not isinstance(question, Question):
            require_whole("The question's number", question, 0, self.n_questions - 1)
            question = self._question(int(question))
        return Draft(question, self.max_statements)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        """Sample a question, unless `options["question"]` gives an index or a `Question`."""
        super().reset(seed=seed)
        question = (options or {}).get("question", self.np_random.integers(self.n_questions))
        self.draft = self.start(question)
        self._number = -1 if isinstance(question, Question) else question
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Append a token. An illegal one terminates the episode with no reward."""
        allowed = int(action) in self._allowed
        if allowed:
            self.draft = self.draft.then(int(action))
        result, question = self.draft.result, self.draft.question
        terminated = result is not None or not allowed
        correct = allowed and result is not None and is_correct(result, question.answer)
        info = {"is_success": correct} if terminated else {}
        return self._observe(), float(correct), terminated, False, info

    def trajectory(self, program: str, question: int | Question) -> Demonstrations:
        """Return the episode that writes `program`. Raises `InputError` at an illegal token."""
        tokens = interpret(program, self.start(question).question, self.max_statements).tokens
        first, _ = self.reset(options={"question": question})
        following, rewards, *_ = zip(*map(self.step, tokens), strict=True)
        observations = padded(self.observation_space, [first, *following])
        episode = {"observations": observations, "actions": tokens, "rewards": rewards}
        return Demonstrations.from_episodes([episode | {"terminal": True}])

    def render(self) -> Any:
        question, result = self.draft.question, self.draft.result
        lines = {
            "question": question.text,
            "program": str(self.draft),
            "result": " | ".join(() if result is None else format_result(result)),
            "answer": " | ".join(question.answer),
        }
        return "\n".join(f"{name + ':':9} {' '.join(text.split())}" for name, text in lines.items())

    def _observe(self) -> dict[str, Any]:
        observation = observe(self.draft, self._number)
        self._allowed = observation["action_mask"].nonzero()[0].tolist()
        return observation


# All copies of the environment share these caches.
@functools.lru_cache(2**15)
def _cached_question(number: int, held_out: bool, seed: int, max_statements: int) -> Question:
    return generate(number, held_out, seed, max_statements)[0]


@functools.lru_cache(4)
def _read(path: Path, split: str, seed: int, changed: tuple[int, ...]) -> list[Question]:
    return read_split(path, split, seed)
