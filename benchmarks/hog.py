"""OpenCV's HOG people detector, in an environment with OpenCV 4. Reads frames as .npy, and answers each with JSON."""

import io
import json
import sys
import time

import cv2
import numpy as np

cv2.setNumThreads(1)
hog = cv2.HOGDescriptor()
hog.setSVMDetector(cv2.HOGDescriptor_getDefaultPeopleDetector())
zoom, least = map(float, sys.argv[1:])
while size := sys.stdin.buffer.readline():
    frame = np.load(io.BytesIO(sys.stdin.buffer.read(int(size))))
    start = time.process_time()
    enlarged = cv2.resize(frame, None, fx=zoom, fy=zoom)
    boxes, scores = hog.detectMultiScale(enlarged, hitThreshold=least, winStride=(8, 8), padding=(16, 16), scale=1.05)
    answer = {"seconds": time.process_time() - start, "boxes": (np.reshape(boxes, (-1, 4)) / zoom).tolist()}
    print(json.dumps(answer | {"scores": np.ravel(scores).tolist()}), flush=True)
