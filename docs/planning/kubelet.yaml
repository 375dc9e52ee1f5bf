# A drop-in that keeps six more CPUs of the l40s machines for the system, all in zone 0.
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
reservedSystemCPUs: "0-5,16,48"
