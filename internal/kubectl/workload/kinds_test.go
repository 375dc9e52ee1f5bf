package workload_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nearside-operator/nearside/internal/kubectl/workload"
	"github.com/nearside-operator/nearside/internal/text/limits"
	"github.com/nearside-operator/nearside/internal/text/yamlfile"
)

const (
	kubeflow = "kubeflow.org/v1"
	trainer  = "trainer.kubeflow.org/v1alpha1"
	jobSets  = "jobset.x-k8s.io/v1alpha2"
	lws      = "leaderworkerset.x-k8s.io/v1"
	ray      = "ray.io/v1"
	kserve   = "serving.kserve.io/v1beta1"
	llm      = "serving.kserve.io/v1alpha1"
	argo     = "argoproj.io/v1alpha1"
	kubevirt = "kubevirt.io/v1"
)

func readIn(cluster workload.Cluster, objects ...string) *workload.Manifests {
	GinkgoHelper()
	documents, err := yamlfile.Parse("f.yaml", strings.NewReader("---\n"+strings.Join(objects, "\n---\n")), limits.AsKubectl)
	Expect(err).NotTo(HaveOccurred())
	all, err := workload.Objects(documents)
	Expect(err).NotTo(HaveOccurred())
	manifests, err := workload.Read(all, cluster)
	Expect(err).NotTo(HaveOccurred())
	return manifests
}

// one reads objects of which one is a workload.
func one(objects ...string) workload.Workload {
	GinkgoHelper()
	found := readIn(workload.Cluster{}, objects...).Workloads
	Expect(found).To(HaveLen(1))
	return found[0]
}

// roles writes each template's name and replicas, with a bar between steps.
func roles(w workload.Workload) string {
	var steps []string
	for _, t := range w.Templates {
		for len(steps) <= t.Step {
			steps = append(steps, "")
		}
		steps[t.Step] = strings.TrimSpace(steps[t.Step] + strings.ReplaceAll(fmt.Sprintf(" %s %d", t.Name, t.Replicas), "  ", " "))
	}
	return strings.Join(steps, " | ")
}

func amounts(list corev1.ResourceList) map[string]string {
	texts := map[string]string{}
	for name, amount := range list {
		texts[string(name)] = amount.String()
	}
	return texts
}

func limitsOf(t workload.Template) map[string]string {
	return amounts(t.Pod.Spec.Containers[0].Resources.Limits)
}

func noting(text string) OmegaMatcher {
	return HaveField("Notes", ContainElement(ContainSubstring(text)))
}

const job = "{spec: {parallelism: 3, template: $T}}"

var _ = DescribeTable("the pods that run at once",
	func(apiVersion, kind, rest, want string) {
		Expect(roles(one(object(apiVersion, kind, strings.ReplaceAll(rest, "$J", job))))).To(Equal(want))
	},
	Entry("are none at 0 replicas", "apps/v1", "Deployment", "spec: {replicas: 0, template: $T}", "0"),
	Entry("are no more than a Job's completions", "batch/v1", "Job", "spec: {parallelism: 2000000000, completions: 3, template: $T}", "3"),
	Entry("are no more than the completions left", "batch/v1", "Job", "spec: {parallelism: 4, completions: 5, template: $T}, status: {succeeded: 3}", "2"),
	Entry("are those of a new run once a Job has ended", "batch/v1", "Job",
		"spec: {parallelism: 4, completions: 4, template: $T}, status: {succeeded: 4, conditions: [{type: Complete, status: 'True'}]}", "4"),
	Entry("count a suspended Job", "batch/v1", "Job", "spec: {suspend: true, parallelism: 4, template: $T}", "4"),
	Entry(nil, "batch/v1", "CronJob", "spec: {jobTemplate: $J}", "3"),
	Entry(nil, "apps.openshift.io/v1", "DeploymentConfig", "spec: {replicas: 2, triggers: [], template: $T}", "2"),
	Entry(nil, "v1", "DeploymentConfig", "spec: {template: $T}", "1"),

	Entry(nil, kubeflow, "PyTorchJob", "spec: {pytorchReplicaSpecs: {Master: {template: $T}, Worker: {replicas: 3, template: $T}}}", "Master 1 Worker 3"),
	Entry(nil, kubeflow, "TFJob", "spec: {tfReplicaSpecs: {PS: {replicas: 2, template: $T}, Worker: {template: $T}}}", "PS 2 Worker 1"),
	Entry(nil, kubeflow, "JAXJob", "spec: {jaxReplicaSpecs: {Worker: {replicas: 2, template: $T}}}", "Worker 2"),
	Entry(nil, kubeflow, "XGBoostJob", "spec: {xgbReplicaSpecs: {Worker: {replicas: 2, template: $T}}}", "Worker 2"),
	Entry(nil, kubeflow, "PaddleJob", "spec: {paddleReplicaSpecs: {Worker: {replicas: 2, template: $T}}}", "Worker 2"),
	Entry(nil, "kubeflow.org/v2beta1", "MPIJob", "spec: {mpiReplicaSpecs: {Launcher: {template: $T}, Worker: {template: $T}}}", "Launcher 1 Worker 0"),
	Entry(nil, trainer, "TrainJob", "spec: {runtimeRef: {name: torch}, trainer: {numNodes: 5}}", "node 5"),

	Entry(nil, jobSets, "JobSet", "spec: {replicatedJobs: [{name: a, replicas: 2, template: $J}, {name: b, template: $J}]}", "a 6 b 3"),
	Entry("are apart where one job awaits another's end", jobSets, "JobSet", `spec: {replicatedJobs: [{name: log, template: $J}, {name: load, template: $J},
		{name: train, replicas: 2, dependsOn: [{name: load, status: Complete}, {name: log, status: Ready}], template: $J}]}`, "log 3 load 3 | log 3 train 6"),
	Entry(nil, lws, "LeaderWorkerSet", "spec: {replicas: 2, leaderWorkerTemplate: {size: 4, workerTemplate: $T}}", "worker 8"),
	Entry(nil, lws, "LeaderWorkerSet", "spec: {replicas: 2, leaderWorkerTemplate: {size: 4, leaderTemplate: $T, workerTemplate: $T}}", "leader 2 worker 6"),
	Entry(nil, ray, "RayCluster", `spec: {headGroupSpec: {template: $T}, workerGroupSpecs: [{groupName: low, minReplicas: 2, template: $T},
		{groupName: high, replicas: 9, maxReplicas: 3, numOfHosts: 4, template: $T}, {groupName: idle, replicas: 5, suspend: true, template: $T}]}`, "head 1 low 2 high 12 idle 0"),
	Entry(nil, ray, "RayJob", "spec: {rayClusterSpec: {headGroupSpec: {template: $T}}}", "head 1 submitter 1"),
	Entry(nil, ray, "RayJob", "spec: {submissionMode: HTTPMode, rayClusterSpec: {headGroupSpec: {template: $T}}}", "head 1"),
	Entry(nil, ray, "RayService", "spec: {rayClusterConfig: {headGroupSpec: {template: $T}, workerGroupSpecs: [{groupName: g, replicas: 2, template: $T}]}}", "head 1 g 2"),
	Entry(nil, "batch.volcano.sh/v1alpha1", "Job", "spec: {tasks: [{name: ps, replicas: 1, template: $T}, {replicas: 4, template: $T}]}", "ps 1 default1 4"),

	Entry(nil, kserve, "InferenceService", "spec: {predictor: {minReplicas: 3, sklearn: {}}, transformer: {minReplicas: 0, containers: [{}]}}", "predictor 3 transformer 1"),
	Entry(nil, kserve, "InferenceService", `spec: {predictor: {model: {modelFormat: {name: huggingface}},
		workerSpec: {pipelineParallelSize: 2, tensorParallelSize: 4, containers: [{resources: {limits: {nvidia.com/gpu: 2}}}]}}}`, "predictor 1 worker 3"),
	Entry(nil, llm, "LLMInferenceService", "spec: {replicas: 3, prefill: {replicas: 2}, router: {scheduler: {}}}", "workload 3 workload-prefill 2 router-scheduler 1"),
	Entry(nil, llm, "LLMInferenceService", "spec: {replicas: 2, parallelism: {data: 32, dataLocal: 8}, worker: {}}", "workload-leader 2 workload-worker 6"),
	Entry(nil, "pool.kubevirt.io/v1alpha1", "VirtualMachinePool",
		"spec: {replicas: 3, virtualMachineTemplate: {spec: {template: {spec: {domain: {memory: {guest: 1Gi}}}}}}}", "3"),
	Entry("follow a replicas field in an unknown kind", "argoproj.io/v1alpha1", "Rollout", "spec: {replicas: 7, template: $T}", "7"),
)

var _ = DescribeTable("a workload is refused",
	func(apiVersion, kind, rest, want string) {
		Expect(find(object(apiVersion, kind, rest))).Error().To(MatchError(And(HavePrefix("f.yaml"), ContainSubstring(want))))
	},
	Entry(nil, "apps/v1", "Deployment", "spec: {replicas: 2000000000, template: $T}", "spec.replicas is 2000000000; give a number from 0 to 150000"),
	Entry(nil, "apps/v1", "Deployment", "spec: {replicas: -1, template: $T}", "spec.replicas is -1"),
	Entry(nil, "example.com/v1", "Farm", "spec: {replicas: 90000000000, template: $T}", "give a number from 0 to 150000"),
	Entry(nil, lws, "LeaderWorkerSet", "spec: {replicas: 150000, leaderWorkerTemplate: {size: 150000, workerTemplate: $T}}", "more than 150000 pods"),
	Entry(nil, kubeflow, "PyTorchJob", "spec: {pytorchReplicaSpecs: {Worker: {replica: 3, template: $T}}}", `unknown field "spec.pytorchReplicaSpecs.Worker.replica"`),
	Entry(nil, kubeflow, "PyTorchJob", "spec: {pytorchReplicaSpecs: {Worker: {template: {spec: {nodeSelecter: {}}}}}}", "nodeSelecter"),
	Entry(nil, kubeflow, "PyTorchJob", "spec: {tfReplicaSpecs: {}}", "spec.pytorchReplicaSpecs is missing"),
	Entry(nil, ray, "RayCluster", "spec: {headGroupSpec: {template: $T}, workerGroupSpec: []}", `unknown field "spec.workerGroupSpec"`),
	Entry(nil, kubevirt, "VirtualMachineInstance", "spec: {domain: {memory: {guest: 1Gi}, cpu: {dedicatedCPUPlacement: true}}}", "dedicatedCPUPlacement"),
	Entry(nil, kubeflow, "PytorchJob", "spec: {}", "write kind: PyTorchJob"),
	Entry(nil, kubeflow, "PyTorchJob.", "spec: {}", `there is no kind "PyTorchJob."`),
	Entry(nil, "template.openshift.io/v1", "TEMPLATE", "objects: []", "write kind: Template"),
	Entry(nil, argo, "Workflow", "spec: {entrypoint: mian, templates: [{name: main, container: {}}]}", `there is no template "mian"`),
	Entry(nil, kubevirt, "VirtualMachineInstance", "spec: {domain: {cpu: {cores: 2}}}", "set spec.domain.memory.guest"),
	Entry(nil, kubevirt, "VirtualMachineInstance", "spec: {domain: {memory: {guest: 1Gi}, cpu: {isolateEmulatorThread: true}}}", "needs dedicatedCpuPlacement"),
)

var _ = DescribeTable("a template's annotations reach its pods",
	func(apiVersion, kind, rest string) {
		const metadata = "{annotations: {nearside.dev/alignment: required}}"
		rest = strings.NewReplacer("$A", "{metadata: $M, spec: {containers: [{name: app}]}}").Replace(rest)
		w := one(object(apiVersion, kind, strings.ReplaceAll(rest, "$M", metadata)))
		Expect(w.Templates).To(HaveEach(HaveField("Pod.Annotations", HaveKeyWithValue("nearside.dev/alignment", "required"))))
	},
	Entry(nil, "apps/v1", "Deployment", "spec: {template: $A}"),
	Entry(nil, kubeflow, "TFJob", "spec: {tfReplicaSpecs: {Worker: {template: $A}}}"),
	Entry(nil, trainer, "TrainJob", "spec: {podTemplateOverrides: [{targetJobs: [{name: node}], metadata: $M}]}"),
	Entry(nil, trainer, "TrainJob",
		"spec: {runtimePatches: [{trainingRuntimeSpec: {template: {spec: {replicatedJobs: [{name: node, template: {spec: {template: {metadata: $M}}}}]}}}}]}"),
	Entry(nil, kserve, "InferenceService", "spec: {predictor: {annotations: {nearside.dev/alignment: required}, model: {}}}"),
	Entry(nil, argo, "Workflow", "spec: {entrypoint: a, podMetadata: $M, templates: [{name: a, container: {}}]}"),
	Entry(nil, kubevirt, "VirtualMachine", "spec: {template: {metadata: $M, spec: {domain: {memory: {guest: 1Gi}}}}}"),
	Entry(nil, "example.com/v1", "Farm", "spec: {template: $A}"),
)

var _ = DescribeTable("a workload's own pods are known by",
	func(apiVersion, kind, rest string, meta metav1.ObjectMeta, role string) {
		owners := func(w workload.Workload) (names []string) {
			for _, t := range w.Templates {
				if t.Owns(&corev1.Pod{ObjectMeta: meta}) {
					names = append(names, t.Name)
				}
			}
			return names
		}
		text := object(apiVersion, kind, strings.ReplaceAll(rest, "$J", job))
		Expect(owners(one(text))).To(HaveExactElements(role))
		Expect(owners(one(strings.Replace(text, "name: du", "name: d", 1)))).To(BeEmpty())
	},
	Entry("their ReplicaSet", "apps/v1", "Deployment", "spec: {template: $T}", owned("ReplicaSet", "du-5d8f7", "pod-template-hash", "5d8f7"), ""),
	Entry("their run", "batch/v1", "CronJob", "spec: {jobTemplate: $J}", owned("Job", "du-29123456"), ""),
	Entry("their replica type", kubeflow, "TFJob", "spec: {tfReplicaSpecs: {PS: {template: $T}, Worker: {template: $T}}}",
		owned("TFJob", "du", "training.kubeflow.org/job-name", "du", "training.kubeflow.org/replica-type", "ps"), "PS"),
	Entry("their job role", "kubeflow.org/v2beta1", "MPIJob", "spec: {mpiReplicaSpecs: {Launcher: {template: $T}, Worker: {template: $T}}}",
		owned("Job", "du-launcher", "training.kubeflow.org/job-name", "du", "training.kubeflow.org/job-role", "launcher"), "Launcher"),
	Entry("their index", lws, "LeaderWorkerSet", "spec: {leaderWorkerTemplate: {leaderTemplate: $T, workerTemplate: $T}}",
		owned("StatefulSet", "du-0", "leaderworkerset.sigs.k8s.io/name", "du", "leaderworkerset.sigs.k8s.io/worker-index", "1"), "worker"),
	Entry("their Ray cluster", ray, "RayJob", "spec: {rayClusterSpec: {headGroupSpec: {template: $T}}}",
		owned("RayCluster", "du-x2k4p", "ray.io/cluster", "du-x2k4p", "ray.io/node-type", "head"), "head"),
	Entry("their instance", kubevirt, "VirtualMachine", "spec: {template: {spec: {domain: {memory: {guest: 1Gi}}}}}", owned("VirtualMachineInstance", "du"), ""),
)

func owned(kind, name string, labels ...string) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{Labels: map[string]string{}, OwnerReferences: []metav1.OwnerReference{{Kind: kind, Name: name, Controller: new(true)}}}
	for i := 0; i < len(labels); i += 2 {
		meta.Labels[labels[i]] = labels[i+1]
	}
	return meta
}

var _ = Describe("reading", func() {
	It("drops a null, in any kind", func() {
		const pod = "{spec: {containers: [{name: a, resources: {requests: {cpu: 2}, limits: {cpu: null, memory: 1Gi}}}]}}"
		for _, text := range []string{
			object("apps/v1", "Deployment", "spec: {template: "+pod+"}"), object(kubeflow, "TFJob", "spec: {tfReplicaSpecs: {PS: {template: "+pod+"}}}"),
		} {
			Expect(limitsOf(one(text).Templates[0])).To(Equal(map[string]string{"memory": "1Gi"}))
		}
	})

	It("counts a pod once where its controllers are listed too", func() {
		listed := func(apiVersion, kind, uid, owner, rest string) string {
			return strings.Replace(object(apiVersion, kind, rest), "name: du", fmt.Sprintf("name: du, uid: %s, ownerReferences: [{uid: %s, controller: true}]", uid, owner), 1)
		}
		Expect(one(listed("v1", "Pod", "c", "b", "spec: {containers: [{name: a}]}"), listed("apps/v1", "ReplicaSet", "b", "a", "spec: {template: $T}"),
			listed("apps/v1", "Deployment", "a", "elsewhere", "spec: {template: $T}"))).To(HaveField("Kind", "Deployment"))
	})

	It("takes an autoscaler's minimum", func() {
		scaler := object("autoscaling/v2", "HorizontalPodAutoscaler", "spec: {minReplicas: 4, scaleTargetRef: {kind: Deployment, name: du}}")
		Expect(roles(one(object("apps/v1", "Deployment", "spec: {template: $T}"), scaler))).To(Equal("4"))
	})

	It("says what it assumed of an unknown kind, and names one in which it found no pod", func() {
		m := readIn(workload.Cluster{}, object("v1", "Service", "spec: {}"), object("example.com/v1", "Spark", "spec: {executor: {cores: 4}}"),
			object("example.com/v1", "Model", "spec: {replicas: 2, image: m, resources: {limits: {example.com/gpu: 1}}}"),
			object("example.com/v1", "Disk", "spec: {resources: {requests: {storage: 1Gi}}}"))
		Expect(m.Workloads).To(ConsistOf(noting("kind Model are not known, so it is assumed to run 2 of spec (by the replicas field")))
		Expect(limitsOf(m.Workloads[0].Templates[0])).To(HaveKeyWithValue("example.com/gpu", "1"))
		Expect(m.Note()).To(HavePrefix("no pod was found in Spark du, Disk du;"))
	})

	It("is blocked by an unknown kind that runs an image with CPUs, in a group like Kubernetes' own too", func() {
		const spark = "sparkoperator.k8s.io/v1beta2"
		Expect(one(object(spark, "SparkApplication", "spec: {image: spark, executor: {cores: 4}}")).Blockers).To(ConsistOf(HavePrefix("spec.executor looks like a pod")))
		Expect(roles(one(object(spark, "SparkConnect", "spec: {template: $T}")))).To(Equal("1"))
		Expect(readIn(workload.Cluster{}, object("rbac.authorization.k8s.io/v1", "Role", "rules: []")).Note()).To(BeEmpty())
	})

	It("gives a TrainJob its runtime's jobs", func() {
		const node = "spec: {template: {spec: {schedulerName: ours, containers: [{name: node, resources: {limits: {cpu: 2, memory: 1Gi}}}]}}}"
		runtime := func(policy, trains string) string {
			jobs := map[string]string{"node": "", "launcher": ""}
			jobs[trains] = "metadata: {labels: {trainer.kubeflow.org/trainjob-ancestor-step: trainer}}, "
			return object(trainer, "ClusterTrainingRuntime", fmt.Sprintf(
				"spec: {mlPolicy: %s, template: {spec: {replicatedJobs: [{name: node, template: {%s%s}}, {name: launcher, template: {%s%[3]s}}]}}}",
				policy, jobs["node"], node, jobs["launcher"]))
		}
		train := object(trainer, "TrainJob", "spec: {runtimeRef: {name: du}, trainer: {numNodes: 4, resourcesPerNode: {limits: {cpu: 8}}}}")
		w := one(train, runtime("{torch: {}}", "node"))
		Expect(roles(w)).To(Equal("node 4 launcher 1"))
		Expect(limitsOf(w.Templates[0])).To(Equal(map[string]string{"cpu": "8", "memory": "1Gi"}))
		Expect(limitsOf(w.Templates[1])).To(HaveKeyWithValue("cpu", "2"))
		Expect(w).To(And(HaveField("Notes", BeEmpty()), HaveField("Templates", HaveEach(HaveField("Pod.Spec.SchedulerName", "ours")))))

		w = one(train, runtime("{numNodes: 1, mpi: {runLauncherAsNode: true}}", "launcher"))
		Expect(roles(w)).To(Equal("node 3 launcher 1"))
		Expect(w.Templates).To(HaveEach(WithTransform(limitsOf, HaveKeyWithValue("cpu", "8"))))
		Expect(one(train)).To(noting("the runtime may add"))
	})

	It("lays a model over the serving runtime of the highest priority", func() {
		runtime := func(name string, priority, cpus int) string {
			return strings.Replace(object(llm, "ClusterServingRuntime", fmt.Sprintf(`spec: {supportedModelFormats: [{name: onnx, autoSelect: true, priority: %d}],
				nodeSelector: {pool: gpu}, containers: [{name: kserve-container, resources: {limits: {cpu: %d, memory: 2Gi}}}]}`, priority, cpus)), "name: du", "name: "+name, 1)
		}
		w := one(runtime("low", 1, 1), runtime("high", 2, 6),
			object(kserve, "InferenceService", "spec: {predictor: {model: {modelFormat: {name: onnx}, resources: {limits: {memory: 8Gi}}}}}"))
		Expect(limitsOf(w.Templates[0])).To(Equal(map[string]string{"cpu": "6", "memory": "8Gi"}))
		Expect(w.Templates[0].Pod.Spec.NodeSelector).To(HaveKey("pool"))
	})

	It("lays an LLMInferenceService over its configs, and is blocked by one that is missing", func() {
		service := object(llm, "LLMInferenceService", "spec: {baseRefs: [{name: du}], template: {containers: [{name: main, resources: {limits: {cpu: 8}}}]}}")
		w := one(service, object(llm, "LLMInferenceServiceConfig", "spec: {replicas: 5, template: {containers: [{name: main, resources: {limits: {cpu: 1, memory: 1Gi}}}]}}"))
		Expect(roles(w)).To(Equal("workload 5"))
		Expect(limitsOf(w.Templates[0])).To(Equal(map[string]string{"cpu": "8", "memory": "1Gi"}))
		Expect(one(service).Blockers).To(ConsistOf(ContainSubstring("LLMInferenceServiceConfig du cannot be read")))
	})
})

var _ = Describe("an OpenShift Template", func() {
	withParameters := func(parameters string) string {
		return object("template.openshift.io/v1", "Template", "parameters: ["+parameters+`], objects: [{apiVersion: v1, kind: Route, metadata: {name: r}},
			{apiVersion: apps/v1, kind: Deployment, metadata: {name: "${NAME}-app", namespace: ignored}, spec: {replicas: "${{COUNT}}",
			template: {metadata: {annotations: {say: "\"${{COUNT}}"}}, spec: {containers: [{name: app, resources: {limits: {cpu: "${CPUS}"}}}]}}}}]`)
	}
	const others = `{name: NAME, generate: expression}, {name: COUNT, value: "3"}, `

	It("gives its objects the parameters' defaults", func() {
		w := one(withParameters(others + `{name: CPUS, value: "4"}`))
		Expect(w).To(And(HaveField("Kind", "Deployment"), HaveField("Namespace", "ran"), HaveField("Name", "name-app"), HaveField("Notes", BeEmpty())))
		Expect(w.Templates).To(ConsistOf(And(HaveField("Replicas", 3), HaveField("Pod.Annotations", HaveKeyWithValue("say", `"${{COUNT}}`)))))
		Expect(w.Templates[0].Pod.Spec.Containers[0].Resources.Limits.Cpu()).To(BeComparableTo(new(resource.MustParse("4"))))
	})

	It("names a parameter that it needs and lacks", func() {
		Expect(find(withParameters(others + "{name: CPUS, required: true}"))).Error().To(MatchError(And(ContainSubstring("objects[1]"), ContainSubstring("no value for CPUS"))))
	})

	It("cannot grow without limit", func() {
		Expect(find(object("v1", "Template", fmt.Sprintf(`parameters: [{name: A, value: %s}], objects: [{kind: Pod, x: "%s"}]`,
			strings.Repeat("x", 1<<20), strings.Repeat("${A}", 100))))).Error().To(MatchError(ContainSubstring("expand to more than 64 MiB")))
	})
})

func network(name, annotations string) string {
	return fmt.Sprintf("{apiVersion: k8s.cni.cncf.io/v1, kind: NetworkAttachmentDefinition, metadata: {name: %s, annotations: {%s}}, spec: {config: '{}'}}", name, annotations)
}

var _ = Describe("Multus networks", func() {
	attached := func(networks, limits string) string {
		return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: p, annotations: {k8s.v1.cni.cncf.io/networks: '%s'}},
			spec: {containers: [{name: a}, {name: b, resources: {limits: {%s}}}]}}`, networks, limits)
	}
	const vf = "k8s.v1.cni.cncf.io/resourceName: example.com/vf"
	definitions := []string{network("front", vf), network("mid, namespace: shared", vf+", k8s.v1.cni.cncf.io/nodeSelector: nic=e810"), network("plain", "")}

	DescribeTable("add devices to the first container",
		func(networks, limits string, want map[string]string) {
			Expect(limitsOf(one(append(definitions, attached(networks, limits))...).Templates[0])).To(Equal(want))
		},
		Entry("one for each attachment", "front, front@net2,shared/mid,plain", "", map[string]string{"example.com/vf": "3"}),
		Entry("from a JSON list", `[{"name": "mid", "namespace": "shared", "ips": ["10.0.0.1/24"]}]`, "", map[string]string{"example.com/vf": "1"}),
		Entry("unless a container asks for them", "front", "example.com/vf: 1", map[string]string{}),
	)

	It("add their node selector", func() {
		Expect(one(append(definitions, attached("shared/mid", ""))...).Templates[0].Pod.Spec.NodeSelector).To(Equal(map[string]string{"nic": "e810"}))
	})

	It("come from the cluster, unless the files have them", func() {
		cluster := workload.Cluster{Definitions: readIn(workload.Cluster{}, definitions...).Definitions}
		Expect(limitsOf(readIn(cluster, attached("front", "")).Workloads[0].Templates[0])).To(HaveKey("example.com/vf"))
		Expect(limitsOf(readIn(cluster, attached("front", ""), network("front", "")).Workloads[0].Templates[0])).To(BeEmpty())
	})

	It("are noted where they cannot be read, and refused where they cannot be parsed", func() {
		Expect(one(attached("mid", ""), definitions[1])).To(noting("network default/mid cannot be read"))
		Expect(find(attached("[front", ""))).Error().To(MatchError(ContainSubstring("no JSON list")))
	})
})
