import numpy as np
import pytest

from hgail.domains.miniwob.observations import word
from hgail.domains.miniwob.recordings import read_demonstrations, steps_of
from hgail.errors import InputError
from tests.domains.miniwob import forms
from tests.domains.miniwob.forms import BOX, BUTTON, GOAL, LABEL, NAME, PASSWORD, click, events


def done(states):
    return [(step.action.element.ref, step.action.field) for step in steps_of(states, GOAL)]


def test_typos_tabs_and_stray_clicks_leave_one_step_for_each_field():
    assert done(forms.login()) == [(PASSWORD, "password"), (NAME, "username"), (BUTTON, None)]


def test_a_click_that_a_label_passes_on_is_one_click_on_its_input():
    assert done(click(LABEL, 50, 125) + events("click", 50, 125, target=BOX)) == [(BOX, None)]


def test_with_no_marked_target_the_coordinates_decide():
    assert done(click(None, 60, 85) + click(None, 70, 180)) == [(PASSWORD, None), (BUTTON, None)]


def test_a_slip_of_the_mouse_is_no_step():
    dragged_off = events("mousedown mouseup", 5, 125, target=BOX)
    assert done(dragged_off + click(1, 5, 118) + click(BUTTON, 5, 180)) == [(BUTTON, None)]


def test_a_double_click_is_two_and_enter_on_a_button_is_one():
    twice = 2 * click(BOX, 5, 125) + events("dblclick", 5, 125, target=BOX)
    enter = events("keydown keypress click", target=BUTTON, focus=BUTTON)
    assert done(twice + enter) == [(BOX, None), (BOX, None), (BUTTON, None)]


def test_recordings_below_the_minimum_reward_are_dropped(package, tmp_path):
    forms.write_recording(tmp_path / "a.json", rawReward=0.5)
    forms.write_recording(tmp_path / "b.json")
    assert read_demonstrations(tmp_path, "login-user", 1).actions.tolist() == [9, 6, 5]
    assert read_demonstrations(tmp_path, "login-user", 0.5).returns.tolist() == [0.5, 1]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"taskName": "enter-text"}, "a recording of enter-text, but the task is login-user"),
        ({"states": [{"dom": {}}]}, "a.json is not a recording of MiniWoB"),
        ({"rawReward": -1}, "None of the 1 recordings"),
    ],
)
def test_an_unusable_recording_is_named(package, tmp_path, changes, message):
    forms.write_recording(tmp_path / "a.json", **changes)
    with pytest.raises(InputError, match=message):
        read_demonstrations(tmp_path, "login-user", 1)


def test_a_missing_or_damaged_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"holds no \.json"):
        read_demonstrations(tmp_path, "login-user", 1)
    (tmp_path / "a.json.gz").write_text("{}")
    with pytest.raises(InputError, match=r"a\.json\.gz: Not a gzipped file"):
        read_demonstrations(tmp_path, "login-user", 1)


def test_every_crowd_worker_typed_both_fields_and_logged_in(package, data):
    demos = read_demonstrations(data / "miniwob-demos", "login-user", 1)
    rows, steps = demos.observations["actions"]["items"], np.arange(demos.n_steps)
    fields, ids = (rows[name][steps, demos.actions] for name in ("types", "id"))
    assert fields[fields > 0].tolist() == [word("username"), word("password")] * 20
    assert (ids[fields > 0] == fields[fields > 0]).all()
    assert ids[demos.last_steps].tolist() == [word("subbtn")] * 20


def test_every_crowd_worker_ticked_one_box_for_each_target(package, data):
    demos = read_demonstrations(data / "miniwob-demos", "click-checkboxes", 1)
    fields = demos.observations["goal"]["fields"]["present"][demos.first_steps].sum(1)
    assert demos.lengths.tolist() == fields.tolist()  # The last field is the button.
