# A small text model learns to answer one-digit sums with the number alone, on two CPU cores. Needs the extra `gym`.
#   rewardlab run sums
task:
  use: reasoning_gym
  name: chain_sum
  size: 2000
  config: {min_terms: 2, max_terms: 2, min_digits: 1, max_digits: 1}
reply: whole
prompt: {system: null}
rewards:
  exact_match:
data: {test: 64}
model: {name: HuggingFaceTB/SmolLM2-135M-Instruct}
train:
  steps: 60
  save_every: 20
  num_generations: 16
  per_device_train_batch_size: 128
  max_completion_length: 3
  learning_rate: 5e-4
  lr_scheduler_type: linear
  # Untrained, this model answers in sentences, so every group would be flat.
  warmup: {steps: 6, batch_size: 2, learning_rate: 1e-3}
