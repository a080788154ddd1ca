data: train.tfrecord
eval: validation.tfrecord
label-offset: -1 # As in ImageNet's records, labels count from 1.
resize: 224
crop: 224
scale: 1/255
mean: [0.485, 0.456, 0.406]
std: [0.229, 0.224, 0.225]
