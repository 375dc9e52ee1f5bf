namespace: nearside
resources:
- ../crd
- ../rbac
- ../manager
