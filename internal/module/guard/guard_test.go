package guard_test

import (
	"context"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/klog/v2"

	"github.com/nearside-operator/nearside/internal/module/guard"
)

func TestGuard(t *testing.T) {
	RegisterFailHandler(Fail)
	klog.SetLogger(GinkgoLogr)
	RunSpecs(t, "Guard")
}

var _ = Describe("a panic", func() {
	It("in a goroutine stops its module", func(ctx SpecContext) {
		module, stop := context.WithCancelCause(ctx)
		defer stop(nil)
		guard.Go(guard.WithStop(module, stop), func() { panic("oops") })
		<-module.Done()
		Expect(context.Cause(module)).To(MatchError("panic: oops"))
	})

	It("in a task is its error", func() {
		Expect(guard.Task(func() error { panic("oops") })()).To(MatchError("panic: oops"))
	})

	It("outside any module is not swallowed", func(ctx SpecContext) {
		Expect(guard.Func(ctx, func() { panic("oops") })).To(PanicWith("oops"))
	})
})
