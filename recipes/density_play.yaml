# The Agent 2048 rewards, trained as `strong` is: on the model's own play, here for under ten minutes on a CPU.
# It shows how well a reward teaches the game itself. Tune it, and train again, to see what a better one does.
#   rewardlab run density_play
#   rewardlab tune density_play --out better.yaml && rewardlab run better.yaml
extends: strong.yaml
rewards:
  tag_presence:
  tag_order:
  valid_action:
  density_ratio:
  highest_tile: {bonus: 5}
train:
  steps: 3000
  per_device_train_batch_size: 4096
  scale_rewards: group
  entropy_coef: 0.15
  legality_coef: 1
  cpu_processes: 1
