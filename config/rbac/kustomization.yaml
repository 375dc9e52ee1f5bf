resources:
- service_account.yaml
- role.yaml
- role_binding.yaml
- metrics_reader_role.yaml
- scheduler_planner_role.yaml
- scheduler_mover_role.yaml
