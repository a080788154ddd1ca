# For `qrt eval`: where the detections are, and which of them count.
data: out/test
baseline: out/d0.xml
boxes: boxes
scores: scores
classes: classes
min-score: 0.5
iou: 0.8
