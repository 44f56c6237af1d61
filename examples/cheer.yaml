# A cheerful tone in every reply. `make experiment` makes the vector from cheerful.csv.
vectors: runs/cheerful.safetensors
layer: 26
position: assistant
strength: 0.15
