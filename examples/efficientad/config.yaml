# The model takes pixels in 0..1, and normalises them itself.
data: calibration
preprocess: unit
