"""Networks: the verifier behind the cascade, CRF rescoring, and a user's own ONNX detector."""
