package disks_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/yaml"

	v1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
	"github.com/nearside-operator/nearside/internal/testcluster"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/lab/internal/standin/storage"
)

// admit sends a manifest as it was written, for a dry run, and returns what would be stored.
func admit(ctx context.Context, manifest string) (*v1.DiskConfig, error) {
	object, config := &unstructured.Unstructured{}, &v1.DiskConfig{}
	Expect(yaml.Unmarshal([]byte(manifest), object)).To(Succeed())
	object.SetNamespace(metav1.NamespacePublic) // which has no claims
	if err := lab.Create(ctx, object, client.DryRunAll, client.FieldValidation(metav1.FieldValidationStrict)); err != nil {
		return nil, err
	}
	return config, lab.Scheme().Convert(object, config, nil)
}

// withSpec adds fields to, or replaces those of, the least DiskConfig.
func withSpec(fields string) string {
	spec := []string{fields}
	for name, value := range map[string]string{"storageClassName": class, "podSelector": "{}"} {
		if !strings.Contains(fields, name) {
			spec = append(spec, name+": "+value)
		}
	}
	return "{apiVersion: discoblocks.ondat.io/v1, kind: DiskConfig, metadata: {name: data}, spec: {" + strings.Join(spec, ", ") + "}}"
}

func ensureClass(ctx context.Context, name string, expandable bool) *storagev1.StorageClass {
	class := storage.Class(name)
	class.AllowVolumeExpansion = &expandable
	Expect(client.IgnoreAlreadyExists(lab.Create(ctx, class))).To(Succeed())
	return class
}

var _ = Describe("A DiskConfig", func() {
	It("has defaults that are valid", func(ctx SpecContext) {
		spec := Must(admit(ctx, withSpec("storageClassName: "+class))).Spec
		Expect(spec.MountPointPattern).To(Equal("/media/discoblocks/<name>-%d"))
		Expect(spec.AvailabilityMode).To(Equal(v1.ReadWriteOnce))
		Expect(spec.Capacity.String()).To(Equal("1Gi"))
		Expect(spec.Policy).To(And(HaveField("CoolDown.Duration", 5*time.Minute), HaveField("UpscaleTriggerPercentage", int32(80)), HaveField("MaximumNumberOfDisks", int32(1))))
	})

	DescribeTable("is accepted", func(ctx SpecContext, fields string) {
		ensureClass(ctx, "fixed", false)
		Expect(admit(ctx, withSpec(fields))).NotTo(BeNil())
	},
		Entry("with sizes in bytes", "capacity: 1073741824, policy: {extendCapacity: 1073741824}"),
		Entry("with no maximum", "capacity: 5Ti, policy: {maximumCapacityOfDisk: 0}"),
		Entry("with a pattern without an index", "mountPointPattern: /données"),
		Entry("with hot add and the default pattern", "policy: {hotAdd: true}"),
		Entry("with several access modes", "accessModes: [ReadWriteOnce, ReadWriteMany]"),
		Entry("with a class that cannot grow, if no disk would", "storageClassName: fixed, policy: {maximumCapacityOfDisk: 1Gi}"),
	)

	DescribeTable("is refused with the reason", func(ctx SpecContext, fields, reason string) {
		ensureClass(ctx, "fixed", false)
		Expect(admit(ctx, withSpec(fields))).Error().To(MatchError(ContainSubstring(reason)))
	},
		Entry(nil, "mountPointPattern: data", "absolute path"),
		Entry(nil, "mountPointPattern: /", "absolute path"),
		Entry(nil, "mountPointPattern: '/my data'", "absolute path"),
		Entry(nil, `mountPointPattern: "/it's"`, "absolute path"),
		Entry(nil, "mountPointPattern: /data/../etc", "absolute path"),
		Entry(nil, "mountPointPattern: /data-%s", "absolute path"),
		Entry(nil, "mountPointPattern: /%d/%d", "at most one %d"),
		Entry(nil, "mountPointPattern: /data-%d, policy: {hotAdd: true}", "parent directory"),
		Entry(nil, "mountPointPattern: /data/%d/files, policy: {hotAdd: true}", "parent directory"),
		Entry(nil, "capacity: 10", "give it a unit"),
		Entry(nil, "capacity: 2Ti", "above policy.maximumCapacityOfDisk"),
		Entry(nil, "policy: {extendCapacity: 0}", "extendCapacity must be"),
		Entry(nil, "policy: {extendCapacity: -1Gi}", "extendCapacity must be"),
		Entry(nil, "policy: {extendCapacity: 500m}", "extendCapacity must be"),
		Entry(nil, "policy: {maximumCapacityOfDisk: -1}", "must be from 0"),
		Entry(nil, "policy: {maximumNumberOfDisks: 151}", "less than or equal to 150"),
		Entry(nil, "policy: {upscaleTriggerPercentage: 49}", "greater than or equal to 50"),
		Entry(nil, "policy: {coolDown: 9s}", "coolDown must be"),
		Entry(nil, "policy: {coolDown: 1d}", "coolDown must be"),
		Entry(nil, "accessModes: [ReadWrite]", "list some of"),
		Entry(nil, "accessModes: [ReadWriteOnce, ReadWriteOncePod]", "list some of"),
		Entry(nil, "storageClassName: ''", "name the StorageClass"),
		Entry(nil, "storageClassName: missing", "StorageClass missing does not exist"),
		Entry(nil, "storageClassName: a/b", "no StorageClass can have this name"),
		Entry(nil, "storageClassName: fixed", "does not allow disks to grow"),
		Entry(nil, "claimSelector: {}", "either podSelector"),
		Entry(nil, "podSelector: null", "either podSelector"),
		Entry(nil, "podSelector: null, claimSelector: {}", "leave out storageClassName"),
		Entry(nil, "podSelector: null, storageClassName: null, claimSelector: {matchLabels: {'my app': db}}", "spec.claimSelector"),
		Entry(nil, "policy: {extendPercentage: -1}", "greater than or equal to 0"),
		Entry(nil, "podSelector: {'my app': db}", "spec.podSelector"),
		Entry(nil, "nodeSelector: {matchExpressions: [{key: zone, operator: Near}]}", "spec.nodeSelector"),
	)

	It("is refused in the operator's namespace, and under a name that no label can hold", func(ctx SpecContext) {
		config := newWorkload().config
		config.Namespace = testcluster.Namespace
		Expect(lab.Create(ctx, config)).To(MatchError(ContainSubstring("its own pods")))
		config.Namespace, config.Name = metav1.NamespaceDefault, strings.Repeat("a", 64)
		Expect(lab.Create(ctx, config)).To(MatchError(ContainSubstring("at most 63")))
	})

	It("keeps its class and pattern, and its capacity only rises", func(ctx SpecContext) {
		stored := newWorkload().declare(ctx).config
		try := func(change func(*v1.DiskConfigSpec)) error {
			config := stored.DeepCopy()
			return tryEdit(ctx, config, func() { change(&config.Spec) })
		}
		Expect(try(func(s *v1.DiskConfigSpec) { s.StorageClassName = "other" })).To(MatchError(ContainSubstring("cannot be changed")))
		Expect(try(func(s *v1.DiskConfigSpec) { s.MountPointPattern = "/other" })).To(MatchError(ContainSubstring("cannot be changed")))
		Expect(try(func(s *v1.DiskConfigSpec) { s.Capacity = size("1000Mi") })).To(MatchError(ContainSubstring("cannot be lowered")))
		Expect(try(func(s *v1.DiskConfigSpec) { s.Capacity = size("2Gi") })).To(Succeed())
	})

	DescribeTable("is accepted as a sample has it", func(ctx SpecContext, file string) {
		Expect(admit(ctx, string(Must(os.ReadFile("../../../config/modules/disks/samples/"+file))))).NotTo(BeNil())
	}, Entry(nil, "discoblocks_v1_diskconfig.yaml"), Entry(nil, "existing_claims.yaml"))

	It("is accepted as Discoblocks' examples have it", func(ctx SpecContext) {
		dir := os.Getenv("NEARSIDE_CONFORMANCE_DIR")
		if dir == "" {
			Skip("NEARSIDE_CONFORMANCE_DIR is not set")
		}
		ensureClass(ctx, "storageos", true)
		ensureClass(ctx, "ebs-sc", true)
		examples := Must(filepath.Glob(filepath.Join(dir, "incumbent/examples/discoblocks*.yaml")))
		Expect(examples).To(HaveLen(2))
		for _, example := range examples {
			Expect(admit(ctx, string(Must(os.ReadFile(example))))).To(HaveField("Spec.AvailabilityMode", v1.ReadWriteSame))
		}
	})

	It("reports a fault that came in while the module was down, until it is mended", func(ctx SpecContext) {
		w := newWorkload(func(w *workload) { w.config.Spec.StorageClassName = "late" })
		restartModule(ctx, func() { w.declare(ctx) })
		Eventually(ctx, current(w.config)).Should(haveCondition("Degraded", metav1.ConditionTrue, v1.ReasonClassMissing, "create it"))
		degraded := func() float64 {
			return metric("nearside_resource_condition", "DiskConfig", "Degraded", "True", v1.ReasonClassMissing)
		}
		Expect(degraded()).To(Equal(1.0))
		edit(ctx, w.config, func() { w.config.Labels = map[string]string{"still": "editable"} })
		ensureClass(ctx, "late", true)
		Eventually(ctx, current(w.config)).Should(beAvailable())
		Expect(degraded()).To(BeZero())
	})

	It("puts no finalizer on its class or its claims, and deletes neither", func(ctx SpecContext) {
		class := ensureClass(ctx, "free", true)
		w := newWorkload(func(w *workload) { w.config.Name, w.config.Spec.StorageClassName = strings.Repeat("a", 63), class.Name }).declare(ctx).start(ctx)
		claim := w.claim(ctx, 0)
		Expect(claim.Finalizers).To(ConsistOf("kubernetes.io/pvc-protection"))
		Eventually(ctx, current(w.config)).Should(beAvailable())
		Expect(current(class)(ctx)).To(HaveField("Finalizers", BeEmpty()))

		remove(ctx, w.config)
		Eventually(ctx, current(claim)).Should(And(HaveField("Finalizers", ConsistOf("kubernetes.io/pvc-protection")), HaveField("DeletionTimestamp", BeNil())))

		By("taking the claim up again when it is recreated")
		w.config.ObjectMeta = metav1.ObjectMeta{Namespace: w.config.Namespace, Name: w.config.Name}
		reused := metric("operator_discoblocks_pvc_operation_counter", "reuse")
		Expect(lab.Create(ctx, w.config)).To(Succeed())
		Eventually(ctx, w.disk(0)).Should(HaveField("State", v1.DiskReady))
		Expect(metric("operator_discoblocks_pvc_operation_counter", "reuse")).To(Equal(reused + 1))
	})

	It("takes the finalizer off a stored claim, which can then be deleted while the module is off", func(ctx SpecContext) {
		w := newWorkload().declare(ctx).start(ctx)
		claim := w.claim(ctx, 0)
		remove(ctx, w.pod)
		restartModule(ctx, func() {
			edit(ctx, claim, func() { claim.Finalizers = append(claim.Finalizers, "discoblocks.io/"+w.config.Name) })
		})
		Eventually(ctx, current(claim)).Should(HaveField("Finalizers", ConsistOf("kubernetes.io/pvc-protection")))
		restartModule(ctx, func() { remove(ctx, claim) })
	})

	It("lists a claim that its pod has left, and lets a user delete it", func(ctx SpecContext) {
		w := newWorkload(mode(v1.ReadWriteOnce)).declare(ctx).start(ctx)
		claim := w.claim(ctx, 0)
		remove(ctx, w.pod)
		Eventually(ctx, w.disk(0)).Should(HaveField("State", v1.DiskUnused))
		remove(ctx, claim)
		Eventually(ctx, w.disk(0)).Should(BeZero())
	})

	It("leaves alone a claim that only has its label", func(ctx SpecContext) {
		w := newWorkload().declare(ctx)
		foreign := &corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{Namespace: w.pod.Namespace, Name: "logs-db-0", Labels: map[string]string{"discoblocks": "data"}},
			Spec:       corev1.PersistentVolumeClaimSpec{AccessModes: w.config.Spec.AccessModes},
		}
		foreign.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: size("1Gi")}
		Expect(lab.Create(ctx, foreign)).To(Succeed())
		Eventually(ctx, w.start(ctx).disk(0)).Should(HaveField("State", v1.DiskReady))
		Expect(current(w.config)(ctx)).To(HaveField("Status.DiskCount", int32(1)))
		Expect(current(foreign)(ctx)).To(HaveField("Finalizers", ConsistOf("kubernetes.io/pvc-protection")))
	})
})

// metric adds up the series that have all these values among their labels. The module runs in this process.
func metric(name string, values ...string) (sum float64) {
	for _, family := range Must(metrics.Registry.Gather()) {
		for _, series := range family.GetMetric() {
			labels := sets.New[string]()
			for _, pair := range series.GetLabel() {
				labels.Insert(pair.GetValue())
			}
			if family.GetName() == name && labels.HasAll(values...) {
				sum += series.GetGauge().GetValue() + series.GetCounter().GetValue()
			}
		}
	}
	return sum
}
