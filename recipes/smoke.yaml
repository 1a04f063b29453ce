# A few real steps of density_max_whole, to see that everything works. It is too short to learn.
#   rewardlab run smoke
extends: density_max_whole.yaml
data: {train: 30, test: 15}
train:
  steps: 6
  save_every: 2
  lr_scheduler_type: constant
  num_generations: 8
  per_device_train_batch_size: 32
  max_completion_length: 32   # For train.response=think.
