// Package agent is `nearside tokens`, the device plugin that lists a node's tokens.
//
// It has no credentials. The manager writes the offer in an annotation of the agent's pod, and the kubelet
// projects that into a file. The kubelet's pod-resources API says which tokens are held.
package agent

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/fsnotify/fsnotify"
	"k8s.io/klog/v2"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/module/tokens"
)

// retryInterval is the pause after a sync that failed.
const retryInterval = time.Second

// Paths are what the agent sees of its node.
type Paths struct {
	// Offer is the file that has the pod's [tokens.OfferAnnotation].
	Offer string
	// Plugins is the kubelet's device-plugin directory.
	Plugins string
	// PodResources is the kubelet's pod-resources socket.
	PodResources string
}

// Command runs the agent until the process is told to end.
func Command(args []string) error {
	var paths Paths
	flags := flag.NewFlagSet("nearside tokens", flag.ExitOnError)
	flags.StringVar(&paths.Offer, "offer", "", "`file` with the pod's annotation "+tokens.OfferAnnotation)
	flags.StringVar(&paths.Plugins, "device-plugins-dir", "", "the kubelet's device-plugin `directory`")
	flags.StringVar(&paths.PodResources, "podresources-socket", "", "the kubelet's pod-resources `socket`")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if paths.Offer == "" || paths.Plugins == "" || paths.PodResources == "" {
		return errors.New("give --offer, --device-plugins-dir and --podresources-socket; the tokens module starts this command by itself")
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	return Run(ctx, paths)
}

type agent struct {
	Paths
	plugins map[corev1.ResourceName]*plugin
	woken   chan struct{}
}

// Run lists the offer's tokens until ctx ends.
func Run(ctx context.Context, paths Paths) error {
	a := &agent{Paths: paths, plugins: map[corev1.ResourceName]*plugin{}, woken: make(chan struct{}, 1)}
	defer a.stop()
	a.removeOldSockets()
	watcher, err := a.watch()
	if err != nil {
		return err
	}
	defer watcher.Close()
	lastFault := ""
	for {
		pause, fault := lingering, ""
		if err := a.sync(ctx); err != nil {
			pause, fault = retryInterval, err.Error()
		}
		if fault != "" && fault != lastFault && ctx.Err() == nil {
			klog.FromContext(ctx).Error(errors.New(fault), "Could not bring the tokens up to date, and will try again")
		}
		lastFault = fault
		select {
		case <-ctx.Done():
			return nil
		case <-a.woken:
		case <-time.After(pause):
		}
	}
}

func (a *agent) wake() {
	select {
	case a.woken <- struct{}{}:
	default:
	}
}

// watch wakes the agent for a new offer, a new kubelet, and the checkpoint that the kubelet writes after each allocation.
func (a *agent) watch() (*fsnotify.Watcher, error) {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, err
	}
	for _, dir := range []string{filepath.Dir(a.Offer), a.Plugins} {
		if err := watcher.Add(dir); err != nil {
			return nil, errors.Join(fmt.Errorf("watching %s: %w", dir, err), watcher.Close())
		}
	}
	go func() {
		for open := true; open; a.wake() {
			select {
			case _, open = <-watcher.Events:
			case _, open = <-watcher.Errors: // events were lost, which a sync makes up for
			}
		}
	}()
	return watcher, nil
}

// removeOldSockets removes those of an agent that was killed.
func (a *agent) removeOldSockets() {
	sockets, _ := filepath.Glob(filepath.Join(a.Plugins, fmt.Sprintf(socketPattern, "*"))) // the pattern is valid
	for _, socket := range sockets {
		_ = os.Remove(socket) // one that stays does no harm
	}
}

func (a *agent) sync(ctx context.Context) error {
	// While there is no new list, the kubelet must still be given the last one.
	errs := []error{a.updateLists(ctx)}
	for _, p := range a.plugins {
		errs = append(errs, p.register(ctx))
	}
	return errors.Join(errs...)
}

func (a *agent) updateLists(ctx context.Context) error {
	text, err := os.ReadFile(a.Offer)
	if err != nil || len(text) == 0 {
		return err
	}
	offer, err := tokens.ParseOffer(string(text))
	if err != nil || len(offer)+len(a.plugins) == 0 {
		return err
	}
	held, err := heldTokens(ctx, a.PodResources)
	if err != nil {
		return err
	}
	for _, pool := range offer {
		if a.plugins[pool.Resource] == nil {
			a.plugins[pool.Resource] = &plugin{resource: pool.Resource, dir: a.Plugins, wake: a.wake, changed: make(chan struct{})}
		}
	}
	for resource, p := range a.plugins {
		before, _ := p.current()
		after := before.next(offer.Groups(resource), held[resource], time.Now())
		p.set(after)
		if len(after) == 0 {
			p.stop()
			delete(a.plugins, resource)
		}
	}
	return nil
}

func (a *agent) stop() {
	for _, p := range a.plugins {
		p.stop()
	}
}
