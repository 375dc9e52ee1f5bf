apiVersion: scheduling.k8s.io/v1
description: For the placeholder pods of Nearside's module autoscaling, which ask
  for a node and never preempt.
kind: PriorityClass
metadata:
  name: nearside-placeholder
preemptionPolicy: Never
value: 0
