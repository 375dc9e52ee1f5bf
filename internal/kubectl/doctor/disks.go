package doctor

import (
	"fmt"
	"slices"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	"github.com/nearside-operator/nearside/internal/text"
)

// checkDisks finds what the disks module has left while it does not run.
func checkDisks(e *exam) {
	d := e.Disks
	if d == nil || (!d.Halted && (d.On || e.Lacks(snapshot.ResourceDeployments))) {
		return
	}
	report := func(severity answer.Severity, code, message, remedy string) {
		e.finding(severity, code, "module disks is not running, and "+message, "run `kubectl numa enable disks` and see that the manager runs, or "+remedy)
	}
	const removeWebhooks = "`kubectl delete mutatingwebhookconfiguration,validatingwebhookconfiguration " + snapshot.DisksName + "`"
	if d.WebhookFailsClosed {
		report(answer.Failure, "disks_webhook", "its webhook is left, which refuses the pods that it selects", removeWebhooks)
	} else if d.Webhook {
		report(answer.Warning, "disks_webhook", "its webhook is left, which can delay new pods", removeWebhooks)
	}
	if d.Policy && len(d.Served) > 0 {
		report(answer.Failure, "disks_refused", "new pods are refused if one of these DiskConfigs selects them: "+text.Some(d.Served, 5),
			"delete those DiskConfigs, which keeps their claims")
	} else if d.Policy && !e.Lacks(snapshot.ResourceDiskConfigs) {
		report(answer.Warning, "disks_policy", "its admission policy is left, which no DiskConfig needs",
			"`kubectl delete validatingadmissionpolicybinding,validatingadmissionpolicy "+snapshot.DisksName+"`")
	}
	idle := d.Unserved
	if !d.Policy {
		idle = slices.Concat(d.Served, d.Unserved)
	}
	if len(idle) > 0 {
		report(answer.Warning, "disks_unserved", "unless Discoblocks runs, these DiskConfigs give and grow no disks: "+text.Some(idle, 5), "delete them")
	}
	if held := slices.Concat(d.HeldClasses, d.HeldClaims); len(held) > 0 {
		report(answer.Warning, "disks_finalizer",
			"unless Discoblocks runs, a finalizer would hang the deletion of these classes or claims: "+text.Some(held, 5),
			fmt.Sprintf("remove the finalizers that begin with %s, after the ownerReferences of any added claims", snapshot.DisksFinalizer))
	}
	if len(d.Jobs) > 0 {
		report(answer.Warning, "disks_hot_add", "a pod with a hot-added disk cannot finish terminating until its Job runs: "+text.Some(d.Jobs, 5),
			"set spec.suspend of each unmount Job to false once its pod has stopped")
	} else if d.HotAddAllowed {
		report(answer.Warning, "disks_hot_add", "the manager still has the rights for hot add",
			"`kubectl delete clusterrolebinding "+snapshot.DisksHotAddBinding+"`")
	}
}
