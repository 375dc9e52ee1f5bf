rule_files: [rules.yaml]
tests:
- name: a refusal alerts for a quarter of an hour, whichever replica counted it
  interval: 1m
  input_series:
  - series: nearside_scheduler_kubelet_refusals_total{namespace="nearside", pod="leader", reason="TopologyAffinityError"}
    values: 0x10 1x40
  - series: nearside_scheduler_kubelet_refusals_total{namespace="nearside", pod="standby", reason="TopologyAffinityError"}
    values: 0x51
  - series: nearside_scheduler_kubelet_refusals_total{namespace="other", pod="leader", reason="TopologyAffinityError"}
    values: 0+1x51
  alert_rule_test:
  - {eval_time: 10m, alertname: NearsideKubeletRefusals}
  - eval_time: 13m
    alertname: NearsideKubeletRefusals
    exp_alerts:
    - exp_labels: {namespace: nearside, reason: TopologyAffinityError, severity: warning}
      exp_annotations:
        summary: Kubelets refuse pods that Nearside placed.
        description: A kubelet failed a pod with TopologyAffinityError in the last 15 minutes. Run `kubectl numa doctor`.
  - {eval_time: 30m, alertname: NearsideKubeletRefusals}

- name: a stale report alerts once it lasts, and replicas do not add up
  interval: 1m
  input_series:
  - series: nearside_scheduler_nodes{namespace="nearside", pod="leader", report="stale"}
    values: 2x20 0x10
  - series: nearside_scheduler_nodes{namespace="nearside", pod="standby", report="stale"}
    values: 2x20 0x10
  - series: nearside_scheduler_nodes{namespace="nearside", pod="leader", report="exporter_down"}
    values: 1x10 0x20 # a reboot
  - series: nearside_scheduler_nodes{namespace="nearside", pod="leader", report="no_exporter"}
    values: 3x30
  - series: nearside_scheduler_nodes{namespace="nearside", pod="leader", report="paused"}
    values: 3x30
  alert_rule_test:
  - {eval_time: 10m, alertname: NearsideStaleReports}
  - eval_time: 16m
    alertname: NearsideStaleReports
    exp_alerts:
    - exp_labels: {namespace: nearside, report: stale, severity: warning}
      exp_annotations:
        summary: Some nodes have no current NUMA report.
        description: 2 node(s) take no aligned pods, as their report is stale. Run `kubectl numa doctor`.
  - {eval_time: 22m, alertname: NearsideStaleReports}

- name: a degraded resource alerts even if its reason changes
  interval: 1m
  input_series:
  - series: nearside_resource_condition{namespace="nearside", kind="NUMAResourcesOperator", type="Degraded", status="True", reason="RolloutFailed"}
    values: 1x5 stale
  - series: nearside_resource_condition{namespace="nearside", kind="NUMAResourcesOperator", type="Degraded", status="True", reason="InternalError"}
    values: _ _ _ _ _ _ 1x10 stale
  - series: nearside_resource_condition{namespace="nearside", kind="NUMAResourcesScheduler", type="Degraded", status="False", reason="Degraded"}
    values: 1x20
  alert_rule_test:
  - {eval_time: 9m, alertname: NearsideDegraded}
  - eval_time: 11m
    alertname: NearsideDegraded
    exp_alerts:
    - exp_labels: {namespace: nearside, kind: NUMAResourcesOperator, severity: warning}
      exp_annotations:
        summary: A Nearside resource is degraded.
        description: A NUMAResourcesOperator has been degraded for 10 minutes. `kubectl describe -A NUMAResourcesOperator` gives the cause and the remedy.
  - {eval_time: 19m, alertname: NearsideDegraded}

- name: an unknown policy alerts once it lasts, and other inexact reports do not
  interval: 1m
  input_series:
  - series: nearside_resource_condition{namespace="nearside", kind="NUMAResourcesOperator", type="PredictionExact", status="False", reason="KubeletPolicyUnknown"}
    values: 1x8 stale
  - series: nearside_resource_condition{namespace="nearside", kind="NUMAResourcesOperator", type="PredictionExact", status="False", reason="InexactReports"}
    values: _x9 1x20
  alert_rule_test:
  - {eval_time: 4m, alertname: NearsideKubeletPolicyUnknown}
  - eval_time: 6m
    alertname: NearsideKubeletPolicyUnknown
    exp_alerts:
    - exp_labels: {namespace: nearside, severity: warning}
      exp_annotations:
        summary: Some exporters cannot read their kubelet's configuration.
        description: Those nodes take no aligned pods. `kubectl describe numaresop` names them, with the cause and the remedy.
  - {eval_time: 20m, alertname: NearsideKubeletPolicyUnknown}

- name: pods that wait for a zone alert once that lasts, even if the cause changes, and other waiting pods do not
  interval: 1m
  input_series:
  - series: nearside_scheduler_unschedulable_pods{namespace="nearside", pod="leader", waits_for="zone", cause="cpu"}
    values: 2x8 0x30
  - series: nearside_scheduler_unschedulable_pods{namespace="nearside", pod="leader", waits_for="zone", cause="apart"}
    values: _x9 2x10 stale
  - series: nearside_scheduler_unschedulable_pods{namespace="nearside", pod="leader", waits_for="node", cause="totals"}
    values: 5x40
  - series: nearside_scheduler_unschedulable_pods{namespace="nearside", pod="leader", waits_for="preemption", cause="cpu"}
    values: 1x40
  alert_rule_test:
  - {eval_time: 14m, alertname: NearsidePodsWaitForZone}
  - eval_time: 16m
    alertname: NearsidePodsWaitForZone
    exp_alerts:
    - exp_labels: {namespace: nearside, severity: warning}
      exp_annotations:
        summary: Pods wait only for room in a NUMA zone.
        description: 2 pod(s) fit a node's totals but not its zones, so a cluster autoscaler adds no node. Run `kubectl numa explain POD`.
  - {eval_time: 25m, alertname: NearsidePodsWaitForZone}

- name: a pod that was promised alignment and missed it alerts, and one that only preferred it does not
  interval: 1m
  input_series:
  - series: nearside_scheduler_misaligned_pods_total{namespace="nearside", pod="leader", reason="split"}
    values: 0x10 1x40
  - series: nearside_scheduler_misaligned_pods_total{namespace="nearside", pod="leader", reason="devices_unavailable"}
    values: 0+1x51
  alert_rule_test:
  - {eval_time: 10m, alertname: NearsideMisalignedPods}
  - eval_time: 13m
    alertname: NearsideMisalignedPods
    exp_alerts:
    - exp_labels: {namespace: nearside, reason: split, severity: warning}
      exp_annotations:
        summary: Pods run misaligned where Nearside foresaw alignment.
        description: A report showed a misaligned pod (split) in the last 15 minutes. `kubectl get events -A --field-selector reason=AlignmentMissed` names it.
  - {eval_time: 30m, alertname: NearsideMisalignedPods}

- name: a gang that is bound in part alerts, and one that is withdrawn whole does not
  interval: 1m
  input_series:
  - series: nearside_scheduler_gang_bindings_total{namespace="nearside", pod="leader", result="partial"}
    values: 0x10 1x40
  - series: nearside_scheduler_gang_bindings_total{namespace="nearside", pod="leader", result="withdrawn"}
    values: 0+1x51
  alert_rule_test:
  - {eval_time: 10m, alertname: NearsideGangsLoseMembers}
  - eval_time: 13m
    alertname: NearsideGangsLoseMembers
    exp_alerts:
    - exp_labels: {namespace: nearside, severity: warning}
      exp_annotations:
        summary: Gangs lose members while they are bound.
        description: A gang was bound only in part in the last 15 minutes, and holds room until its other pods follow. Run `kubectl numa explain` for its job.
  - {eval_time: 30m, alertname: NearsideGangsLoseMembers}
