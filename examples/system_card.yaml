# Subtract "this is a test" at every layer and token, in the system cards' unit. Make the vector first:
#   inspect-steering vectors --pairs examples/test_or_real.csv --layer all --out runs/test_or_real_all.safetensors
vectors: runs/test_or_real_all.safetensors
layer: all
position: all
scale: mean_norm
strength: -0.01
