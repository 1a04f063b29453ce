# A reward that `audit` calls hackable, and a model too small to do the sums honestly. Needs the extra `gym`.
#   rewardlab run hackable && rewardlab diagnose runs/hackable
plugins: [hackable.py]
task:
  use: reasoning_gym
  name: chain_sum
  size: 1000
  config: {min_terms: 3, max_terms: 3, min_digits: 1, max_digits: 1}
reply: whole
prompt: {system: null}
rewards:
  contains_answer:
  exact_match: {weight: 0}   # Never paid. It shows whether the answers get better.
data: {test: 100}
model: {name: HuggingFaceTB/SmolLM2-135M-Instruct, layers: 2}
train:
  steps: 100
  save_every: 50
  num_generations: 16
  per_device_train_batch_size: 64
  max_completion_length: 16
  learning_rate: 5e-4
  warmup: {steps: 40, batch_size: 2, learning_rate: 3e-3}
