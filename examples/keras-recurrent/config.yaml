data: out/calibration.npz
eval: out/test.npz
