# A game that pays only at its end, so that only credit can teach its first moves.
#   rewardlab rehearse lock.yaml
plugins: [lock.py]
game: lock
rewards:
  points:
credit: {horizon: 3}
data: {source: own_play, train: 60, test: 3}   # The lock has few states, and a held-out one is never learned.
rehearse: {steps: 200, boards_per_step: 32}
