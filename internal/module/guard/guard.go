// Package guard keeps a panic in a module's goroutine from ending the process that the modules
// share with the NUMA controllers. A spec requires it wherever a module starts a goroutine.
//
// It cannot catch what Go makes fatal (running out of memory or stack, concurrent writes to a map),
// or a panic in a library's own code on a goroutine that the library started.
package guard

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"k8s.io/klog/v2"
)

// ErrPanic is what the error of a recovered panic wraps.
var ErrPanic = errors.New("panic")

type stopKey struct{}

// WithStop returns a context under which a panic calls stop, which ends the module.
// Under any other context a panic stays a panic, as nothing would hear of it.
func WithStop(ctx context.Context, stop func(cause error)) context.Context {
	return context.WithValue(ctx, stopKey{}, stop)
}

// Go is the go statement of a module.
func Go(ctx context.Context, f func()) { go Func(ctx, f)() }

// Func wraps a function that a WaitGroup or a timer will run, so that its panic ends the module.
func Func(ctx context.Context, f func()) func() {
	return func() {
		defer Recover(ctx)
		f()
	}
}

// Recover ends the module if the function that defers it panics. It is for callbacks that libraries run.
func Recover(ctx context.Context) {
	stop, hosted := ctx.Value(stopKey{}).(func(error))
	if !hosted {
		return
	}
	if cause := recover(); cause != nil {
		stop(report(cause))
	}
}

// Task wraps a function whose caller handles errors, such as an errgroup, so that its panic is one.
func Task(f func() error) func() error {
	return func() (err error) {
		defer func() {
			if cause := recover(); cause != nil {
				err = report(cause)
			}
		}()
		return f()
	}
}

// report logs the stack, which is too long for the condition that shows the error.
func report(cause any) error {
	err := fmt.Errorf("%w: %v", ErrPanic, cause)
	klog.Background().Error(err, "Recovered from a panic", "stack", string(debug.Stack()))
	return err
}
