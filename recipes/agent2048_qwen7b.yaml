# The Agent 2048 method as published: Qwen2.5-VL-7B in 4 bits on one 24 GB card.
#   rewardlab run agent2048_qwen7b
game: 2048
renderer: {use: tiles, size: 448, styles: [classic, night, paper, mosaic]}
prompt:
  system: |-
    Reply in exactly this format:
    <think>
    your reasoning
    </think>
    <answer>one of {actions}</answer>
  user: |-
    {rules}
    This is the board:
    {board}
    What is the best move?
rewards:
  tag_presence:
  tag_order:
  valid_action:
  density_ratio:
  highest_tile: {bonus: 5}
data: {train: 8000, test: 512}   # The method also used 800 and 2,000.
model:
  name: Qwen/Qwen2.5-VL-7B-Instruct
  gpu_memory_gb: 24
  load_in_4bit: true
  dtype: bfloat16
  freeze_tower: true   # The method tried both.
  min_pixels: 1000
  max_pixels: 12845056
  lora: {rank: 16, alpha: 32, targets: [q_proj, k_proj, v_proj, o_proj, gate_proj, up_proj, down_proj]}
train:
  response: think
  steps: 600   # The method gives its length in hours, not steps.
  save_every: 3
  learning_rate: 4e-5   # At 3e-4 its model always answered "down".
  optim: paged_adamw_8bit
  num_generations: 3
  per_device_train_batch_size: 1
  # The method accumulates 8. TRL now needs whole groups in a step, and 9 is the nearest multiple of 3.
  gradient_accumulation_steps: 9
  max_completion_length: 1000
  # TRL's defaults when the method was published, since today's differ.
  beta: 0.04
  loss_type: bnpo
  temperature: 0.9
  top_k: 50
  scale_rewards: group
  trl: {use_bias_correction_kl: false}
