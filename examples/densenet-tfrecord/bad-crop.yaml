# With no `resize`, the crop is larger than some of the images.
data: train.tfrecord
crop: 224
scale: 1/255
mean: [0.485, 0.456, 0.406]
std: [0.229, 0.224, 0.225]
