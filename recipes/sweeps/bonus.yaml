# Does a bonus of 5 for a new highest tile beat a bonus of 1?
#   rewardlab sweep bonus
recipe: density_max
rung: rehearse
seeds: 3
grid:
  rewards.highest_tile.bonus: [5, 1]
