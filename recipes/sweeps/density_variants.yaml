# Does the exponential help, or the logarithm hurt?
#   rewardlab sweep density_variants
rung: rehearse
seeds: 3
grid:
  recipe: [density_max, log_density, exp_density]
