# A cut-down SmolVLM-256M that learns to play 2048 from images, on two CPU cores.
#   rewardlab run strong
game: 2048
renderer: {use: tiles, size: 256, styles: [mosaic]}   # At 256 pixels, each cell becomes one image token.
prompt: {system: null, user: "{board}", chat_template: false}
rewards:
  learned_value:
data: {source: own_play, round_steps: 0, train: 32, test: 256}   # The pool needs no training boards.
model:
  name: HuggingFaceTB/SmolVLM-256M-Instruct
  layers: 1   # In a fixed time, more boards are worth more than more layers.
  tower_by_cell: true
  standardise: true
  lora: {rank: 64, alpha: 128}
train:
  response: choice
  legal_only: true
  steps: 4500
  save_every: 500
  num_generations: 8
  per_device_train_batch_size: 1024
  optim: muon
  learning_rate: 2.5e-3
  lr_scheduler_type: linear
  entropy_coef: 0.4
eval: {games: 200, greedy: true, illegal: next}
