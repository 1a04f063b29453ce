extends: smoke
plugins: corner.py
rewards:
  density_ratio:
  corner: {bonus: 2, weight: 0.5}
  length: {trl: "theirs.py:length"}
data: {train: 5, test: 3}
train: {steps: 2, per_device_train_batch_size: 16}
