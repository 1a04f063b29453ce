# The best player that rehearsal has learned: a table learner, taught by learned values on its own play.
#   rewardlab rehearse best
extends: density_max_whole.yaml
rewards:
  learned_value:
data: {source: own_play, drop_flat: false}
train:
  legal_only: true
  num_generations: 8
  per_device_train_batch_size: 128
  scale_rewards: batch   # A table cannot get every board right, so the costly ones should count most.
audit: {games: 200}
rehearse:
  learner:
    use: table
    anneal: true
    tuples: [   # Cells in reading order: rows, columns, squares, and blocks of six.
      [0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11], [12, 13, 14, 15],
      [0, 4, 8, 12], [1, 5, 9, 13], [2, 6, 10, 14], [3, 7, 11, 15],
      [0, 1, 4, 5], [1, 2, 5, 6], [2, 3, 6, 7], [4, 5, 8, 9], [5, 6, 9, 10],
      [6, 7, 10, 11], [8, 9, 12, 13], [9, 10, 13, 14], [10, 11, 14, 15],
      [0, 1, 2, 4, 5, 6], [1, 2, 3, 5, 6, 7], [4, 5, 6, 8, 9, 10],
      [5, 6, 7, 9, 10, 11], [8, 9, 10, 12, 13, 14], [9, 10, 11, 13, 14, 15],
      [0, 1, 4, 5, 8, 9], [1, 2, 5, 6, 9, 10], [2, 3, 6, 7, 10, 11],
      [4, 5, 8, 9, 12, 13], [5, 6, 9, 10, 13, 14], [6, 7, 10, 11, 14, 15],
    ]
  steps: 11000
  boards_per_step: 1024
  learning_rate: 1.5
  entropy_coef: 0.04
