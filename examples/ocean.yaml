# Steering with a known effect: the thought of the ocean, in every reply.
concept: ocean
method: concept_token
position: assistant
strength: 0.5
