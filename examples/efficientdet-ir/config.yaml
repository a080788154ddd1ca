# For `qrt compile`.
data: out/calibration
shape: {image: 1x512x512x3}
