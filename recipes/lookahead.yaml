# A reward that looks two moves ahead. It plays far better than density, and is harder to learn.
#   rewardlab audit lookahead
extends: density_max.yaml
rewards:
  tag_presence:
  tag_order:
  valid_action:
  expectimax: {depth: 2}
audit: {games: 200}
