# Hold cheerfulness down in a band of layers. The vector is that of persona.yaml. Measure the levels first:
#   inspect-steering level --injection examples/capping.yaml --prompts examples/questions.txt --percentile 25 \
#     --out runs/capping.yaml
vectors: runs/cheerful.safetensors
op: cap
layer: [14, 15, 16, 17, 18, 19]
position: [system, user, assistant]
