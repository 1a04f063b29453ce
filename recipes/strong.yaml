# A cut-down SmolVLM-256M that learns to play 2048 from images, unaided, on a CPU.
#   rewardlab run strong
game: 2048
renderer: {use: tiles, size: 256, styles: [mosaic]}   # At 256 pixels, each cell becomes one image token.
prompt: {system: null, user: "{board}", chat_template: false}
rewards:
  learned_value:
data: {source: own_play, round_steps: 0, train: 32, test: 256}   # The pool needs no training boards.
model:
  name: HuggingFaceTB/SmolVLM-256M-Instruct
  layers: 2
  tower_by_cell: true
  cells_apart: true
  standardise: true
  lora: {rank: 64, alpha: 128}
train:
  response: choice
  legal_only: true
  legality_coef: 0.3
  steps: 8000
  save_every: 500
  num_generations: 16
  per_device_train_batch_size: 10240
  scale_rewards: batch   # The boards on which a mistake costs most should count most.
  optim: muon
  learning_rate: 1.5e-3
  lr_scheduler_type: linear
  entropy_coef: 0.03
  cpu_processes: 2
eval: {games: 200, greedy: true, illegal: random}
