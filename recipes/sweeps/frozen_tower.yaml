# Does training the vision tower help? Six runs. A tower in training needs a GPU, or many hours.
#   rewardlab sweep frozen_tower
recipe: density_max_whole
rung: run
seeds: 3
metric: gain
memory_gb: 8
overrides:
  train.per_device_train_batch_size: 32
  train.gradient_accumulation_steps: 4
grid:
  model.freeze_tower: [true, false]
