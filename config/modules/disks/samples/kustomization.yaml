resources:
- discoblocks_v1_diskconfig.yaml
