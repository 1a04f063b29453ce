# The Agent 2048 rewards on a small vision-language model, sized for two CPU cores.
#   rewardlab run density_max
game: 2048
renderer: {use: tiles, size: 256, styles: [mosaic]}
prompt: {system: null, user: "Move?"}
rewards:
  tag_presence:
  tag_order:
  valid_action:
  density_ratio:
  highest_tile: {bonus: 5}
data: {train: 900, test: 512, drop_flat: true}
model: {name: HuggingFaceTB/SmolVLM-256M-Instruct}
train:
  response: choice
  steps: 200
  num_generations: 8
  per_device_train_batch_size: 128
  learning_rate: 2e-4
  entropy_coef: 0.3
