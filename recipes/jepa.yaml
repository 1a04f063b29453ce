# A learner that predicts the embedding of the next board for each move, and plays by those predictions.
#   rewardlab rehearse jepa --out runs/jepa
extends: pixels.yaml
rehearse: {learner: jepa, steps: 3000}
