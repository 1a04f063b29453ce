# Slippery FrozenLake, which pays only at its goal. Needs the extra `gymnasium`.
#   rewardlab rehearse frozen_lake
game: {use: gymnasium, id: FrozenLake-v1, names: [left, down, right, up]}
rewards:
  points:
credit: {horizon: 50}
data: {source: own_play}
train: {scale_rewards: none}
rehearse: {steps: 150, boards_per_step: 32, learning_rate: 2, entropy_coef: 0.002}
