# A gloomy persona in every reply of a conversation. Make the vector first:
#   inspect-steering vectors --pairs examples/cheerful.csv --questions examples/questions.txt --layer all \
#     --max-tokens 32 --out runs/cheerful.safetensors
vectors: runs/cheerful.safetensors
layer: 16
position: assistant
scale: raw
strength: -3
