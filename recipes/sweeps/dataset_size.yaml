# Do more boards help? The sizes are the method's.
#   rewardlab sweep dataset_size
recipe: density_max
rung: rehearse
seeds: 3
metric: gain
grid:
  data.train: [800, 2000, 8000]
