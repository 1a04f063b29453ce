# Slippery FrozenLake, which pays only at its goal. Needs the extra `gymnasium`.
#   rewardlab rehearse frozen_lake
game: {use: gymnasium, id: FrozenLake-v1, names: [left, down, right, up]}
rewards:
  points:
credit: {horizon: 100}
data: {source: own_play}
# Early wins are rare and mostly luck. With fewer or smaller groups the learner settles on that luck, and its groups go flat.
train: {scale_rewards: none, num_generations: 32}
rehearse: {steps: 150, boards_per_step: 128, learning_rate: 1, entropy_coef: 0.02}
