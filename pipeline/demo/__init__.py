"""A generated street, so that the product can be tried with no camera. It is never trained on."""
