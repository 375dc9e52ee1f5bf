# What a user applies to subscribe. `make dist` sets the image and writes dist/subscribe.yaml.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: nearside
resources:
- subscribe.yaml
configurations:
- images.yaml
