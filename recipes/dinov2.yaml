# The layers of `pixels`, on what a frozen DINOv2-small makes of each cell.
#   rewardlab rehearse dinov2 --out runs/dinov2
extends: pixels.yaml
renderer: {size: 112}   # Two of DINOv2's patches across each cell.
rehearse: {learner: dinov2, steps: 1500}
