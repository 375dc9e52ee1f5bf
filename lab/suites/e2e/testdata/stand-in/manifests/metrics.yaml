apiVersion: v1
kind: Service
metadata:
  name: numaresources-controller-manager-metrics-service
spec:
  selector: {control-plane: controller-manager}
  ports:
  - {name: https, port: 8080}
