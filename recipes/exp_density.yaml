# density_max with the exponential of the density ratio.
#   rewardlab audit density_max exp_density
extends: density_max.yaml
rewards:
  tag_presence:
  tag_order:
  valid_action:
  exp_density:
  highest_tile: {bonus: 5}
