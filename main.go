// Nearside is a Kubernetes operator that puts pods only where the kubelet will accept them.
// This command is its manager.
package main

import (
	"fmt"
	"os"

	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/nearside-operator/nearside/internal/manager"
)

func main() {
	ctrl.SetLogger(klog.Background())
	err := manager.Start(os.Args[1:])
	klog.Flush()
	if err != nil {
		fmt.Fprintln(os.Stderr, "nearside:", err)
		os.Exit(1)
	}
}
