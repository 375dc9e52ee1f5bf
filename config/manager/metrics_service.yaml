apiVersion: v1
kind: Service
metadata:
  name: numaresources-controller-manager-metrics-service
  namespace: nearside
  labels:
    control-plane: controller-manager
  annotations:
    service.beta.openshift.io/serving-cert-secret-name: metrics-service-cert
spec:
  selector:
    app: numaresources-operator
    control-plane: controller-manager
  ports:
  - name: https
    port: 8080
    protocol: TCP
    targetPort: 8080
