# Planners and explorers that name no model run on GLM. Those that name one are left alone.
id: cheap-planners
match:
  repo_ids: [acme/project-x]
  roles: [planner, explorer]
  model_requirements:
    - { kind: capability, value: balanced }
action:
  provider_lock: zai-harness
  requirement_map:
    - requirement: { kind: capability, value: balanced }
      effective_model: glm-5.3
