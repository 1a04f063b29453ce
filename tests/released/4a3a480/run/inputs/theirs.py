def length(completions, state, seed, **kwargs):
    return [len(completion[0]["content"]) / 100 for completion in completions]
