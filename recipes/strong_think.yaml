# `strong`'s model learns to reason before it moves, and writes the whole reply itself:
#   <think>Open: up left right. Merges: in rows</think><answer>left</answer>
#
#   rewardlab run strong && rewardlab run strong_think
extends: strong.yaml
start_from: runs/strong
rewards:
  tag_presence:
  tag_order:
  valid_action:
  strict_format:   # The three above let a reply run on after its answer, and under an entropy bonus it does.
  legal_move:
  true_reasoning:
  learned_value:
model:
  # Each phrase is one token, so a reply takes four, and the head costs nothing. The model may put them in any order.
  vocabulary: [
    "<think>Open: up", "<think>Open: down", "<think>Open: left", "<think>Open: right",
    "<think>Open: up down", "<think>Open: up left", "<think>Open: up right",
    "<think>Open: down left", "<think>Open: down right", "<think>Open: left right",
    "<think>Open: up down left", "<think>Open: up down right",
    "<think>Open: up left right", "<think>Open: down left right", "<think>Open: up down left right",
    ". Merges: none", ". Merges: in rows", ". Merges: in columns", ". Merges: in rows and columns",
    "</think><answer>up</answer>", "</think><answer>down</answer>",
    "</think><answer>left</answer>", "</think><answer>right</answer>",
  ]
train:
  response: think
  legal_only: false
  legality_coef: 0
  cpu_processes: 1
  max_completion_length: 5
  steps: 750
  save_every: 125
  num_generations: 8
  per_device_train_batch_size: 768
  multi_objective_aggregation: normalize_then_sum   # `learned_value` is in the thousands, and the others below 1.
  learning_rate: 6e-4
  entropy_coef: 0.2
  warmup: {reasoning: open_moves, player: follower, steps: 1000, batch_size: 128, learning_rate: 2e-3}
