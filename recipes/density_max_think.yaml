# density_max_whole with generated reasoning and answer, so that all five rewards are live. Sized for two CPU cores.
#   rewardlab run density_max_think
extends: density_max_whole.yaml
train:
  response: think
  steps: 40
  save_every: 10
  learning_rate: 1e-4
  num_generations: 8
  per_device_train_batch_size: 64
  max_completion_length: 32
  entropy_coef: 0
  # Untrained, this model writes none of the tags, so every group would be flat.
  warmup: {steps: 60, batch_size: 2, learning_rate: 1e-3}
