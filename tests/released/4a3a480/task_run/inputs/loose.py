def contains(completions, answer, **kwargs):
    return [float(str(truth) in reply[0]["content"]) for reply, truth in zip(completions, answer, strict=True)]
