from PIL import Image, ImageSequence

from rewardlab import reply_for
from rewardlab.evaluation import film, play


def frames_of(path):
    with Image.open(path) as gif:
        return [(frame.info["duration"], frame.convert("RGB").tobytes()) for frame in ImageSequence.Iterator(gif)]


def test_a_long_game_skips_moves_but_keeps_its_start_and_end(tmp_path, monkeypatch):
    monkeypatch.setattr(film, "MOST_FRAMES", 12)
    monkeypatch.setattr(film, "WHOLE_ENDS", 3)
    shown, draw = [], film._draw
    monkeypatch.setattr(film, "_draw", lambda still, *rest: shown.append(still.lines[0]) or draw(still, *rest))
    assert len(list(play("density_max_whole", player="blind", moves=40, out=tmp_path / "game.gif"))) == 41
    assert len(frames_of(tmp_path / "game.gif")) == 12
    assert [line.partition(":")[0] for line in shown[:3] + shown[-3:-1]] == [f"Move {n}" for n in (1, 2, 3, 39, 40)]


def test_reasoning_is_drawn_and_stays_long_enough_to_read(tmp_path):
    for word in ("up", "down"):
        reply = reply_for("left", f"Open: {word}")
        frames = list(
            play("density_max_whole", player=lambda *_, reply=reply: reply, moves=2, out=tmp_path / f"{word}.gif")
        )
        assert f"Open: {word}" in frames[0].caption
    (duration, first), (_, other) = frames_of(tmp_path / "up.gif")[0], frames_of(tmp_path / "down.gif")[0]
    assert (duration, first != other) == (film.READING, True)
