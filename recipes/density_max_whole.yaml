# The Agent 2048 rewards on the whole SmolVLM-256M, with fewer boards and one image style, for two CPU cores.
#   rewardlab run density_max_whole
game: 2048
renderer: {use: tiles, size: 256, styles: [mosaic]}   # One style is learned sooner than four.
prompt: {system: null, user: "Move?"}                 # Every token of the prompt costs time.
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
  steps: 220
  # Under `choice` a larger group costs no more passes, and still draws a move that the model has nearly ruled out.
  num_generations: 32
  per_device_train_batch_size: 512
  learning_rate: 2e-4
  lr_scheduler_type: cosine
  entropy_coef: 0.3
