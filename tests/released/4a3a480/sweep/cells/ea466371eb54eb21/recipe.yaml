name: density_max
plugins: []
seed: 1
game:
  use: '2048'
renderer:
  use: tiles
  size: 256
  styles:
  - mosaic
prompt:
  system:
  user: Move?
  chat_template: true
reply:
  format: tags
  layout:
rewards:
  tag_presence:
    use: tag_presence
    weight: 1.0
  tag_order:
    use: tag_order
    weight: 1.0
  valid_action:
    use: valid_action
    weight: 1.0
  density_ratio:
    use: density_ratio
    weight: 1.0
  highest_tile:
    use: highest_tile
    weight: 1.0
    bonus: 5.0
credit:
  horizon: 0
  discount: 1.0
  rollouts: 1
start_from:
continual:
  rate: 0.0
  maturity: 100
  decay: 0.99
data:
  train: 30
  test: 5
  drop_flat: true
  source: random
  round_steps: 50
model:
  name: HuggingFaceTB/SmolVLM-256M-Instruct
  dtype: auto
  load_in_4bit: false
  freeze_tower: true
  min_pixels:
  max_pixels:
  gpu_memory_gb:
  layers:
  tower_by_cell: false
  cells_apart: false
  standardise: false
  vocabulary: []
  lora:
    rank: 16
    alpha: 32
    targets:
    - q_proj
    - k_proj
    - v_proj
    - o_proj
    - gate_proj
    - up_proj
    - down_proj
train:
  response: choice
  legal_only: false
  legality_coef: 0.0
  steps: 220
  save_every: 25
  learning_rate: 0.0002
  lr_scheduler_type: cosine
  optim: adamw_torch_fused
  num_generations: 32
  per_device_train_batch_size: 512
  gradient_accumulation_steps: 1
  steps_per_generation:
  num_iterations: 1
  scale_rewards: group
  multi_objective_aggregation: sum_then_normalize
  loss_type: dapo
  beta: 0.0
  entropy_coef: 0.3
  temperature: 1.0
  top_k: 0
  top_p: 1.0
  max_prompt_length: 4096
  max_completion_length: 256
  share_work: true
  stop_on: []
  warmup:
    steps: 0
    batch_size: 4
    learning_rate: 0.0005
    reasoning:
    player:
  trl: {}
audit:
  games: 4
  baseline_moves: 1
  problems: 1000
  probes: {}
  reply_seconds: 10.0
  drawn_groups: 32
  budget: 300
  accept: []
rehearse:
  learner:
    use: table
    tuples:
    anneal: false
  seeds: 1
  steps: 400
  boards_per_step: 128
  learning_rate: 0.4
  entropy_coef: 0.1
  games: 200
eval:
  games: 0
  greedy: false
  illegal: random
  requests_at_once: 16
check: {}
