task: {use: table, path: problems.jsonl, prompt: question}
rewards:
  exact_match:
  contains: {trl: "loose.py:contains", weight: 0.5}
model: {name: HuggingFaceTB/SmolLM2-135M-Instruct}
train: {steps: 2, num_generations: 2, max_completion_length: 4, warmup: {steps: 0}}
