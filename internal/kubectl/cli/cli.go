// Package cli is the command line of kubectl numa: flags, input and printing.
// Package snapshot reads the cluster, and packages advisor and doctor work out the answers.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/discovery"

	"github.com/nearside-operator/nearside/internal/kubectl/advisor"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	"github.com/nearside-operator/nearside/internal/machine"
	"github.com/nearside-operator/nearside/internal/module"
	"github.com/nearside-operator/nearside/internal/text"
	"github.com/nearside-operator/nearside/internal/version"
)

// Environment is what the commands take from their process, other than the kubeconfig and files.
type Environment struct {
	genericiooptions.IOStreams
	Now     func() time.Time
	Getenv  func(string) string
	Modules module.Registry
}

// errNo ends a command whose answer, already printed, is no.
var errNo = errors.New("the answer is no")

// Run runs a command, and returns its exit code: 0 for yes, 1 for no and 2 for an error.
func Run(ctx context.Context, args []string, env Environment) int {
	a := &app{Environment: env, kube: genericclioptions.NewConfigFlags(true), progress: newProgress(env)}
	root := a.root()
	root.SetArgs(append([]string{}, args...)) // cobra takes nil for os.Args
	err := root.ExecuteContext(ctx)
	a.progress.clear()
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errNo):
		return 1
	}
	fmt.Fprintln(env.ErrOut, "error:", text.Printable(err.Error(), "\n\t"))
	return 2
}

type app struct {
	Environment
	kube     *genericclioptions.ConfigFlags
	progress *progress

	output format
	// from is the snapshot file, if the cluster is not to be read.
	from string
	// fleet is the fleet file, if its machines are to stand for the cluster.
	fleet string
	// machines, if not nil, take the place of those that the fleet file has.
	machines machine.Fleet
	// tokens has the answer assume that the tokens module is on.
	tokens bool
	// evicts is set for a command that needs to know what would replace a pod.
	evicts bool
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "kubectl-numa",
		Short: "See the NUMA zones, learn why a pod waits, and what would fix it",
		Long: `See the NUMA zones, learn why a pod waits, and what would fix it.

The exit code is 0 for yes, 1 for no (not all pods fit, there is no plan,
a check failed) and 2 for an error. Only enable, disable and defrag --apply change the cluster.`,
		Annotations:  map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl numa"},
		Version:      version.Version,
		SilenceUsage: true, SilenceErrors: true,
	}
	root.SetIn(a.In)
	root.SetOut(a.Out)
	root.SetErr(a.ErrOut)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	a.kube.AddFlags(root.PersistentFlags())
	root.PersistentFlags().VarP(&a.output, "output", "o", "print the answer as json or yaml")
	for _, cmd := range []*cobra.Command{a.top(), a.explain(), a.capacity(), a.defrag(), a.drainCheck(), a.doctor(), a.report(), a.fleetCommand(), a.gather()} {
		a.takeSource(cmd)
		root.AddCommand(cmd)
	}
	root.AddCommand(a.plan(), a.whatIf(), a.chartHook())
	root.AddCommand(
		a.moduleCommand("enable", "Turn a module on: bind its role, and add it to the manager's MODULES", true),
		a.moduleCommand("disable", "Turn a module off: take it out of the manager's MODULES, and unbind its role", false))
	a.completeFlags(root)
	return root
}

func (a *app) cluster(ctx context.Context, options snapshot.Options) (*advisor.Cluster, error) {
	s, err := a.snapshot(ctx, options)
	if err != nil {
		return nil, err
	}
	return a.arrange(s), nil
}

func (a *app) arrange(s *snapshot.Snapshot) *advisor.Cluster {
	a.progress.show("Reading the reports of %d nodes", len(s.Nodes))
	if a.tokens {
		return advisor.New(s).WithTokens()
	}
	return advisor.New(s)
}

func (a *app) snapshot(ctx context.Context, options snapshot.Options) (*snapshot.Snapshot, error) {
	if a.from != "" {
		return a.readSnapshot()
	}
	if a.fleet != "" {
		return a.fleetSnapshot()
	}
	config, err := a.restConfig()
	if err != nil {
		return nil, err
	}
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	if options.Namespace == "" {
		if options.Namespace, _, err = a.namespace(); err != nil {
			return nil, err
		}
	}
	options.Owners = options.Owners || a.evicts
	options.Now, options.Progress = a.Now, func(objects int) { a.progress.show("Reading the cluster: %d objects", objects) }
	return snapshot.Load(ctx, client.RESTClient(), options)
}

func (a *app) readSnapshot() (*snapshot.Snapshot, error) {
	if a.from == "-" {
		return snapshot.Read("standard input", a.In)
	}
	file, err := os.Open(a.from)
	if err != nil {
		return nil, fmt.Errorf("--from: %w", err)
	}
	defer file.Close()
	return snapshot.Read(a.from, &progressReader{Reader: file, progress: a.progress, name: a.from})
}

// noArgs is cobra.NoArgs with a hint, for the commands whose file is given by a flag.
func noArgs(hint string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) > 0 {
			return fmt.Errorf("unexpected argument %q; %s", args[0], hint)
		}
		return nil
	}
}

// yesOrNo turns an answer that has been printed into the command's result.
func yesOrNo(yes bool, printErr error) error {
	if printErr == nil && !yes {
		return errNo
	}
	return printErr
}
