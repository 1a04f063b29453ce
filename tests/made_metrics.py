"""Made runs as means by step, written in each trainer's format among the other things that a log holds."""

import csv
import io
import json

import numpy as np

VERL_NAMES = {
    "reward": "critic/score/mean",
    "completions/mean_length": "response_length/mean",
    "completions/clipped_ratio": "response_length/clip_ratio",
    "kl": "actor/kl_loss",
    "grad_norm": "actor/grad_norm",
    "entropy": "actor/entropy",
    "loss": "actor/pg_loss",
}
NOISE = (
    "Processed prompts: 100%|██████████| 8/8 [00:02<00:00,  3.1it/s]\n"
    "Question: what is {'a': 1}?\nResponse: <answer>7</answer> step 3 gives a reward of 5\n"
    "{'reward': 9.0, 'done': False}\n"
)


def entries(steps=40, **columns):
    """TRL's entries of a healthy run. A column is a value, a function of the step, or None to leave it out."""
    rng = np.random.default_rng(0)
    healthy = {
        "loss": lambda step: 0.01 + 0.002 * rng.random(),
        "grad_norm": lambda step: 0.5 * rng.lognormal(0, 0.2),
        "learning_rate": 1e-5,
        "completions/mean_length": lambda step: 120 + 5 * rng.normal(),
        "completions/clipped_ratio": 0.0,
        "reward": lambda step: 0.2 + 0.5 * step / steps + 0.02 * rng.normal(),
        "reward_std": 0.4,
        "frac_reward_zero_std": 0.25,
        "kl": lambda step: 0.02 * step / steps,
        "entropy": lambda step: 0.8 - 0.3 * step / steps,
        "epoch": lambda step: step / steps,
    }
    rows = []
    for step in range(1, steps + 1):
        row = {name: each(step) if callable(each) else each for name, each in (healthy | columns).items()}
        terms = [value for name, value in row.items() if name.startswith("rewards/") and not name.endswith("/std")]
        row |= {"reward": sum(terms)} if terms and "reward" not in columns else {}
        rows.append({name: value for name, value in row.items() if value is not None} | {"step": step})
    return rows


def _printed(entry, shown=lambda value: value):
    return str({name: shown(float(value)) for name, value in entry.items() if name != "step"})


def trainer_state(history):
    return json.dumps({"global_step": len(history), "log_history": history}, indent=2, sort_keys=True, default=float)


def trl_console(history):
    """With progress bars, and numbers in quotes as Transformers 5 prints them."""
    total, lines = history[-1]["step"], ["{'learning_rate': 1e-05, 'beta': 0.04}\n"]
    for entry in history:
        bar = f"\r {100 * entry['step'] // total:2}%|▏         | {entry['step']}/{total} [00:09<01:00,  1.20s/it]"
        lines += [bar, NOISE, f"\r{' ' * 40}\r{_printed(entry, '{:.4g}'.format)}\n"]
    return "".join(lines) + "{'train_runtime': '48.1', 'train_loss': '0.01', 'epoch': '1'}\n"


def swift_console(history):
    total = history[-1]["step"]
    return "".join(
        f"[INFO:swift] {_printed(entry)[:-1]}, 'global_step/max_steps': '{entry['step']}/{total}'}}\n"
        for entry in history
    )


def kaggle_log(history):
    pieces = [{"stream_name": "stdout", "time": 1.5, "data": line} for line in trl_console(history).splitlines(True)]
    return "[" + "\n,".join(map(json.dumps, pieces)) + "\n]"


def verl_console(history):
    lines = ["\x1b[36m(TaskRunner pid=7)\x1b[0m {'actor': {'optim': {'lr': 1e-06}}}\n"]
    for entry in history:
        pairs = "".join(f" - {name}:np.float64({entry[trl]})" for trl, name in VERL_NAMES.items() if trl in entry)
        lines += [f"\x1b[36m(TaskRunner pid=7)\x1b[0m step:{entry['step']}{pairs} - actor/ppo_kl:0.0\n", NOISE]
    return "".join(lines)


def own_loop(history):
    return "".join(
        f"12:00:01 INFO Step {entry['step']}/500 | Mean reward: {entry['reward']:.4f} | kl={entry['kl']:.3e}\n"
        for entry in history
    )


def notebook(history):
    """After a table of supervised training, as in many notebooks."""

    def drawn(header, rows):
        cells = ["".join(f"<th>{name}</th>" for name in header)]
        cells += ["".join(f"<td>{value}</td>" for value in row) for row in rows]
        table = "<table>" + "".join(f"<tr>{row}</tr>\n" for row in cells) + "</table>"
        return {"outputs": [{"output_type": "display_data", "data": {"text/html": table.splitlines(True)}}]}

    names = [name for name in history[0] if name not in ("step", "loss", "epoch", "learning_rate")]
    header = ["Step", "Training Loss", *(name.replace("/", " / ") for name in names)]
    rows = [[entry["step"], *(f"{entry[name]:.6f}" for name in ["loss", *names])] for entry in history]
    cells = [drawn(["Step", "Training Loss"], [[500, 2.1], [1000, 1.2]]), drawn(header, rows), {"source": []}]
    return json.dumps({"cells": cells}, indent=1)


def table(history, **dialect):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(history[0]), **dialect)
    writer.writeheader()
    writer.writerows(history)
    return text.getvalue()


def wandb_export(*histories):
    rows = [{"train/global_step": entry["step"]} for entry in histories[0]]
    for run, history in enumerate(histories, 1):
        for row, entry in zip(rows, history, strict=True):
            for name in entry.keys() - {"step"}:
                column = f"try - {run} - train/{name}"
                row |= {column: entry[name], f"{column}__MIN": -1, f"{column}__MAX": 99}
    return table(rows, quoting=csv.QUOTE_ALL)


def long_table(history):
    return table([{"step": each["step"], "tag": name, "value": each[name]} for name in history[0] for each in history])


def json_lines(history):
    return "".join(json.dumps(entry, default=float) + "\n" for entry in history)


def verl_json_lines(history):
    rows = [{name: entry[trl] for trl, name in VERL_NAMES.items() if trl in entry} for entry in history]
    return json_lines({"step": entry["step"], "data": row} for entry, row in zip(history, rows, strict=True))


def events(history):
    """As PyTorch's writer lays them out."""
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.summary.writer.record_writer import RecordWriter

    writer = RecordWriter(content := io.BytesIO())
    writer.write(Event(file_version="brain.Event:2").SerializeToString())
    for entry in history:
        for name in entry.keys() - {"step"}:
            value = {"tag": f"train/{name}", "simple_value": entry[name]}
            writer.write(Event(step=entry["step"], summary={"value": [value]}).SerializeToString())
    return content.getvalue()


FORMATS = [trainer_state, trl_console, swift_console, kaggle_log, verl_console, own_loop, notebook, table]
FORMATS += [wandb_export, long_table, json_lines, verl_json_lines, events]


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path
