# The Agent 2048 method on the smaller Qwen2.5-VL, with which its author saw poorer convergence.
#   rewardlab run agent2048_qwen3b
extends: agent2048_qwen7b.yaml
model:
  name: Qwen/Qwen2.5-VL-3B-Instruct
  gpu_memory_gb: 12   # Half of the 7B recipe's: an estimate, not a measurement.
