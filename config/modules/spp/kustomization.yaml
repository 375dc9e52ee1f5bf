resources:
- spp.spp_spps.yaml
- role.yaml
