data: photos
preprocess: tf
split: 80%
metric: top1
max-loss: 1%
seed: 7
