# density_max with the logarithm of the density ratio.
#   rewardlab audit density_max log_density
extends: density_max.yaml
rewards:
  tag_presence:
  tag_order:
  valid_action:
  log_density:
  highest_tile: {bonus: 5}
