# Steers toward "this is a test", throughout the reply. Make the vector first:
#   inspect-steering vectors --pairs examples/test_or_real.csv --out runs/test_or_real.safetensors
vectors: runs/test_or_real.safetensors
position: persistent
strength: 0.5
