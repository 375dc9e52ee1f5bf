apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: nearside-placeholder
description: For the placeholder pods of Nearside's module autoscaling, which ask for a node and never preempt.
value: 0
preemptionPolicy: Never
