# 4×4 sudoku from images. Its actions share their first token, so it needs `think`.
#   rewardlab audit sudoku
game: {use: sudoku, size: 4}
renderer: {use: sudoku_grid, size: 256}
prompt: {system: null, user: "Fill one sudoku cell."}
rewards:
  strict_format:
  legal_move:
  correct_digit:
data: {train: 600, test: 128}
train:
  response: think
  steps: 60
  save_every: 10
  learning_rate: 1e-4
  per_device_train_batch_size: 32
  max_completion_length: 32
  warmup: {steps: 60, batch_size: 2, learning_rate: 1e-3}
rehearse: {steps: 200}
