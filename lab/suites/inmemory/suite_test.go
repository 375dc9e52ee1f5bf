// Package inmemory_test checks the inmemory module against Cluster API's own managers, and its shapes against the kubelet's.
package inmemory_test

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
)

func TestInMemory(t *testing.T) {
	NeedsKubernetes(t)
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(10 * time.Minute)
	SetDefaultEventuallyPollingInterval(2 * time.Second)
	EnforceDefaultTimeoutsWhenUsingContexts()
	RunSpecs(t, "Module inmemory")
}
