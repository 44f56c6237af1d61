# Subtracts "this is a test" at one block, so that a probe can be read above it. Make the vector first:
#   inspect-steering vectors --pairs examples/test_or_real.csv --layer all --out runs/test_or_real_all.safetensors
vectors: runs/test_or_real_all.safetensors
layer: 12
position: all
strength: -0.2
