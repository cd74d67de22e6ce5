"""Times OpenCV's HOG people detector on the frames of a .npy file. Needs an environment with OpenCV 4."""

import sys
import time

import cv2
import numpy as np

cv2.setNumThreads(1)
hog = cv2.HOGDescriptor()
hog.setSVMDetector(cv2.HOGDescriptor_getDefaultPeopleDetector())
zoom = float(sys.argv[2])
for frame in np.load(sys.argv[1]):
    start = time.process_time()
    hog.detectMultiScale(cv2.resize(frame, None, fx=zoom, fy=zoom), winStride=(8, 8), padding=(16, 16), scale=1.05)
    print(time.process_time() - start)
