# The reward and board source with the best learned player that a search in rehearsal has found.
#   rewardlab rehearse best
extends: density_max.yaml
rewards:
  expectimax: {depth: 2}
data: {source: own_play, drop_flat: false}
train: {num_generations: 8, per_device_train_batch_size: 128}
audit: {games: 200}
rehearse: {steps: 4500, boards_per_step: 256, learning_rate: 0.5, entropy_coef: 1}
