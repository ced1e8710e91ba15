# Two policies in one file are saved as one revision: reviewers get Opus, and nobody else may use it.
id: opus-for-reviewers
match:
  repo_ids: [acme/project-x]
  roles: [reviewer]
action:
  requirement_map:
    - requirement: { kind: capability, value: balanced }
      effective_model: claude-opus-5-6
    - requirement: { kind: capability, value: high-reasoning }
      effective_model: claude-opus-5-6
---
id: no-opus
match:
  repo_ids: [acme/project-x]
action:
  # An alias must be allowed, and so must the id that it stands for.
  allowed_patterns: ["claude-sonnet-*", "claude-haiku-*", haiku, "glm-*"]
  requirement_map:
    - requirement: { kind: capability, value: balanced }
      effective_model: claude-sonnet-5-6
    - requirement: { kind: capability, value: high-reasoning }
      effective_model: claude-sonnet-5-6
