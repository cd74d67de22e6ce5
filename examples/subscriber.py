"""Prints what `pedsight run -o zmq+tcp://127.0.0.1:5555` publishes."""

import json
import sys

import zmq

socket = zmq.Context().socket(zmq.SUB)
socket.connect(sys.argv[1] if len(sys.argv) > 1 else "tcp://127.0.0.1:5555")
socket.subscribe(b"records.1")
while True:
    record = json.loads(socket.recv_multipart()[1])
    print(
        record["source"],
        record.get("status") or record.get("state") or record["event"],
        record.get("detections"),
        flush=True,
    )
