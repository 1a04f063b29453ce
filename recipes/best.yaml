# The reward and board source with the best learned player that rehearsal has found.
#   rewardlab rehearse best
extends: density_max.yaml
rewards:
  expectimax: {depth: 2}
data: {source: own_play, drop_flat: false}
audit: {games: 200}
rehearse: {steps: 2000, boards_per_step: 256}
