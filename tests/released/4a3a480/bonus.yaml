recipe: density_max
rung: audit
grid: {rewards.highest_tile.bonus: [1, 5]}
overrides: {data.train: 30, data.test: 5, audit.games: 4, audit.baseline_moves: 1}
seeds: 2
