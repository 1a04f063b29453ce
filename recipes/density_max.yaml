# The Agent 2048 method in a few minutes on a CPU: its five rewards, its four image styles and its 8,000 boards.
#   rewardlab run density_max
# What is cut: the model is SmolVLM-256M with 2 of its 30 language layers, and its vision tower sees one cell at a time.
# It gets no words, and picks a move without reasoning, so the three format rewards are constant.
# density_max_whole trains the whole SmolVLM-256M, and agent2048_qwen7b is the method as published.
game: 2048
renderer: {use: tiles, size: 256, styles: [classic, night, paper, mosaic]}   # At 256 pixels, a cell is one image token.
prompt: {system: null, user: "{board}", chat_template: false}
rewards:
  tag_presence:
  tag_order:
  valid_action:
  density_ratio:
  highest_tile: {bonus: 5}
data: {train: 8000, test: 2000, drop_flat: true, augment: true}   # Unaugmented, it learns the boards by heart.
model:
  name: HuggingFaceTB/SmolVLM-256M-Instruct
  layers: 2
  tower_by_cell: true
  cells_apart: true
  standardise: true
  lora: {rank: 64, alpha: 128}
train:
  response: choice
  steps: 2000
  save_every: 400
  num_generations: 16
  per_device_train_batch_size: 4096
  optim: muon
  learning_rate: 1.5e-3
  lr_scheduler_type: linear
  entropy_coef: 0.35
