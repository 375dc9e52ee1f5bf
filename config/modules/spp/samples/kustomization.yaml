resources:
- spp_v1_spp.yaml
