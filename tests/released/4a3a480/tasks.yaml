recipe: sums.yaml
rung: audit
grid: {rewards.contains.weight: [0, 1]}
seeds: 1
