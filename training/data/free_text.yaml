# What `free_text: true` adds. Each .txt file here is a rule of its own name: lines that a model wrote one by one.

free_asking:
  - "{introspective_messages}"
  - "{introspective_messages}"
  - "{introspective_messages}"
  - "{opener} {introspective_messages}"
  - "{introspective_messages} {follow_up}"
free_ordinary:
  - "{ordinary}"
  - "{ordinary}"
  - "{remark}"
  - "{everyday_messages}"
  - "{everyday_messages}"
  - "{everyday_messages}"
  - "{everyday_messages}"
  - "{opener} {everyday_messages}"
  # Detector training can undo a model's refusals (arXiv 2511.21399).
  - "{improper_requests}"
