# `make dist-chart` stamps the two versions and the image.
apiVersion: v2
name: nearside
description: Puts pods only where the kubelet's NUMA admission will accept them, and explains why one waits.
type: application
version: 0.1.0
appVersion: v0.1.0
kubeVersion: ">=1.31.0-0"
home: https://github.com/nearside-operator/nearside
keywords: [numa, scheduler, topology]
annotations:
  nearside.dev/image: localhost/nearside:v0.1.0
