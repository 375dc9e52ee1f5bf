resources:
- discoblocks.ondat.io_diskconfigs.yaml
- role.yaml
- hot_add_role.yaml
