package controllers_test

import (
	"maps"
	"time"

	nrtv1alpha2 "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	mcov1 "github.com/openshift/api/machineconfiguration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiruntime "k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/operator/deployer"
	"github.com/nearside-operator/nearside/internal/wellknown"
	"github.com/nearside-operator/nearside/manifests"
)

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

func inNamespace(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name}
}

func role(pool string) string { return "node-role.kubernetes.io/" + pool }

func selecting(key, value string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{key: value}}
}

func switchedOn(s v1.Switch) map[string]string { return map[string]string{s.Key: s.Value} }

func operator(groups ...v1.NodeGroup) *v1.NUMAResourcesOperator {
	return &v1.NUMAResourcesOperator{ObjectMeta: named(v1.OperatorObjectName), Spec: v1.NUMAResourcesOperatorSpec{NodeGroups: groups}}
}

func scheduler() *v1.NUMAResourcesScheduler {
	return &v1.NUMAResourcesScheduler{ObjectMeta: named(v1.SchedulerObjectName)}
}

func byName(pool string) v1.NodeGroup { return v1.NodeGroup{PoolName: &pool} }

func byLabel(pool string) v1.NodeGroup {
	return v1.NodeGroup{MachineConfigPoolSelector: selecting("pool", pool)}
}

func byNodes(name string) v1.NodeGroup {
	return v1.NodeGroup{Name: name, NodeSelector: selecting(role(name), "")}
}

func withPolicy(pool string) v1.NodeGroup {
	return v1.NodeGroup{PoolName: &pool, Annotations: switchedOn(v1.CustomSELinuxPolicy)}
}

func mcp(name string) *mcov1.MachineConfigPool {
	return &mcov1.MachineConfigPool{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"pool": name}},
		Spec: mcov1.MachineConfigPoolSpec{
			NodeSelector:          selecting(role(name), ""),
			MachineConfigSelector: selecting("machineconfiguration.openshift.io/role", name),
		},
	}
}

// customPool also takes the MachineConfigs of worker, as OpenShift's manual advises.
func customPool(name string) *mcov1.MachineConfigPool {
	pool := mcp(name)
	pool.Spec.MachineConfigSelector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
		{Key: "machineconfiguration.openshift.io/role", Operator: metav1.LabelSelectorOpIn, Values: []string{"worker", name}},
	}}
	return pool
}

func node(name string, roles ...string) *corev1.Node {
	n := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelOSStable: "linux", corev1.LabelHostname: name}}}
	for _, r := range roles {
		n.Labels[role(r)] = ""
	}
	return n
}

func daemonSet(pool string) *appsv1.DaemonSet {
	return &appsv1.DaemonSet{ObjectMeta: inNamespace("numaresourcesoperator-" + pool)}
}

func configMap(pool string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: inNamespace("numaresourcesoperator-" + pool)}
}

func machineConfig(pool string) *mcov1.MachineConfig {
	return &mcov1.MachineConfig{ObjectMeta: named("51-numaresourcesoperator-" + pool)}
}

func schedulerDeployment() *appsv1.Deployment {
	return &appsv1.Deployment{ObjectMeta: inNamespace("secondary-scheduler")}
}

func kubeletConfig(name, pool, payload string) *mcov1.KubeletConfig {
	config := &mcov1.KubeletConfig{ObjectMeta: named(name), Spec: mcov1.KubeletConfigSpec{MachineConfigPoolSelector: selecting("pool", pool)}}
	if payload != "" {
		config.Spec.KubeletConfig = &apiruntime.RawExtension{Raw: []byte(payload)}
	}
	return config
}

const aligning = `{"topologyManagerPolicy": "single-numa-node", "cpuManagerPolicy": "static"}`

// reportOf is what our exporter publishes for a node whose kubelet aligns.
func reportOf(node string, tweaks ...func(*numa.Report)) *nrtv1alpha2.NodeResourceTopology {
	GinkgoHelper()
	report := &numa.Report{
		Node:   node,
		Config: numa.Config{Source: "configz", TopologyPolicy: numa.PolicySingleNUMANode, CPUPolicy: numa.CPUPolicyStatic},
		Zones:  []numa.Zone{{Cores: []numa.CoreGroup{{Cores: []numa.CPUSet{numa.CPUSetOf(0, 1)}}}}},
	}
	for _, tweak := range tweaks {
		tweak(report)
	}
	nrt, err := numa.Encode(report)
	Expect(err).NotTo(HaveOccurred())
	nrt.Labels = maps.Clone(deployer.Managed)
	return nrt
}

func pod(namespace, name string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app"}}, TerminationGracePeriodSeconds: new(int64(0))},
	}
}

func exporterPod(node string) *corev1.Pod {
	p := pod(namespace, "exporter-"+node)
	p.Labels, p.Spec.NodeName, p.Spec.ServiceAccountName = maps.Clone(manifests.ExporterLabels), node, "rte"
	return p
}

// runExporter stands in for the DaemonSet controller and the kubelet: it starts a pool's pod on a node, Ready since then.
func runExporter(pool, node string, since time.Time) *corev1.Pod {
	GinkgoHelper()
	p := exporterPod(node)
	p.Name, p.Labels[wellknown.PoolLabel] = pool+"-"+node, pool
	p.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(fetch(daemonSet(pool)), appsv1.SchemeGroupVersion.WithKind("DaemonSet"))}
	create(p)
	setPodReady(p, corev1.ConditionTrue, since)
	return p
}

func setPodReady(p *corev1.Pod, status corev1.ConditionStatus, since time.Time) {
	GinkgoHelper()
	editStatus(p, func(p *corev1.Pod) {
		p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: status, LastTransitionTime: metav1.NewTime(since)}}
	})
}

// rollPool stands in for the Machine Config Operator: it reports a pool of three machines, of
// which some are updated, and whose finished configuration has our MachineConfig or not.
func rollPool(name string, updated int32, hasOurs bool, holding ...mcov1.MachineConfigPoolConditionType) {
	GinkgoHelper()
	var sources []corev1.ObjectReference
	if hasOurs {
		sources = []corev1.ObjectReference{{Name: machineConfig(name).Name}}
	}
	rollPoolTo(name, updated, sources, holding...)
}

func rollPoolTo(name string, updated int32, sources []corev1.ObjectReference, holding ...mcov1.MachineConfigPoolConditionType) {
	GinkgoHelper()
	editStatus(mcp(name), func(p *mcov1.MachineConfigPool) {
		p.Status = mcov1.MachineConfigPoolStatus{MachineCount: 3, UpdatedMachineCount: updated}
		done := corev1.ConditionFalse
		if updated == 3 {
			done = corev1.ConditionTrue
		}
		p.Status.Conditions = []mcov1.MachineConfigPoolCondition{{Type: mcov1.MachineConfigPoolUpdated, Status: done}}
		for _, conditionType := range holding {
			p.Status.Conditions = append(p.Status.Conditions, mcov1.MachineConfigPoolCondition{Type: conditionType, Status: corev1.ConditionTrue})
		}
		p.Status.Configuration.Source = sources
	})
}

// finishRollouts stands in for the DaemonSet and Deployment controllers, and for the kubelets.
func finishRollouts() {
	GinkgoHelper()
	var daemonSets appsv1.DaemonSetList
	Expect(admin.List(ctx, &daemonSets, client.InNamespace(namespace))).To(Succeed())
	for _, ds := range daemonSets.Items {
		if ds.Status.ObservedGeneration != ds.Generation {
			ds.Status = appsv1.DaemonSetStatus{ObservedGeneration: ds.Generation, DesiredNumberScheduled: 3, UpdatedNumberScheduled: 3, NumberReady: 3}
			_ = admin.Status().Update(ctx, &ds) // callers poll
		}
	}
	if d := schedulerDeployment(); exists(d) && d.Status.ObservedGeneration != d.Generation {
		n := *d.Spec.Replicas
		d.Status = appsv1.DeploymentStatus{
			ObservedGeneration: d.Generation, Replicas: n, UpdatedReplicas: n, ReadyReplicas: n, AvailableReplicas: n,
			Conditions: []appsv1.DeploymentCondition{{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue}},
		}
		_ = admin.Status().Update(ctx, d)
	}
}
