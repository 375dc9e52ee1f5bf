resources:
- namespace.yaml
- manager.yaml
- metrics_service.yaml
