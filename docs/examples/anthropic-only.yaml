# Gateway spawns of this repository go to Anthropic or are refused, even during a credit failover.
# A policy for a role outranks this one, so check `hfroute policy matrix` after adding any.
id: anthropic-only
# Of two policies on one level, the higher priority wins.
priority: 100
match:
  repo_ids: [acme/project-x]
action:
  provider_lock: anthropic
  on_unavailable: reject
  # A spawn that names no model is held unless its capability is mapped.
  requirement_map:
    - requirement: { kind: capability, value: balanced }
      effective_model: claude-sonnet-5-6
    - requirement: { kind: capability, value: high-reasoning }
      effective_model: claude-opus-5-6
