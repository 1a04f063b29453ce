# Which learning rate suits the real model? Nine runs of density_max_whole.
#   rewardlab sweep learning_rate
recipe: density_max_whole
rung: run
seeds: 3
metric: gain
grid:
  train.learning_rate: [4e-5, 2e-4, 3e-4]
