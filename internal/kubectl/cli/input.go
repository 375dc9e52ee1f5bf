package cli

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/nearside-operator/nearside/internal/kubectl/advisor"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	"github.com/nearside-operator/nearside/internal/kubectl/workload"
	"github.com/nearside-operator/nearside/internal/text/limits"
	"github.com/nearside-operator/nearside/internal/text/yamlfile"
)

// maxWorkloads is the most pod templates that one command takes.
const maxWorkloads = 500

// input is the pod that a command is about: one of the cluster's, or those of files.
type input struct {
	files     []string
	recursive bool
}

func (a *app) takeInput(cmd *cobra.Command, in *input) {
	cmd.Flags().StringArrayVarP(&in.files, "filename", "f", nil, "a manifest, a folder of them, or - for standard input")
	cmd.Flags().BoolVarP(&in.recursive, "recursive", "R", false, "read the folders within a folder too")
	_ = cmd.MarkFlagFilename("filename", "yaml", "yml", "json") // the flag exists
	cmd.ValidArgsFunction = a.completePods
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if len(args) > 1 || (len(args) == 1) == (len(in.files) > 0) {
			return errors.New("name one pod, or give a manifest with -f")
		}
		return nil
	}
}

// subjects reads files before the cluster, so that a mistake in one is told at once.
func (a *app) subjects(cmd *cobra.Command, in *input, args []string) (*advisor.Cluster, []advisor.Subject, error) {
	if len(args) == 1 {
		return a.podSubject(cmd, args[0])
	}
	workloads, err := a.workloads(in)
	if err != nil {
		return nil, nil, err
	}
	cluster, err := a.cluster(cmd.Context(), snapshot.Options{Placement: true, Namespace: workloads[0].Namespace})
	if err != nil {
		return nil, nil, err
	}
	var subjects []advisor.Subject
	for _, w := range workloads {
		subjects = append(subjects, cluster.FromFile(w))
	}
	return cluster, subjects, nil
}

func (a *app) podSubject(cmd *cobra.Command, name string) (*advisor.Cluster, []advisor.Subject, error) {
	namespace, name, err := a.podName(name)
	if err != nil {
		return nil, nil, err
	}
	cluster, err := a.cluster(cmd.Context(), snapshot.Options{Placement: true, Namespace: namespace})
	if err != nil {
		return nil, nil, err
	}
	subject, err := cluster.FromCluster(namespace, name)
	return cluster, []advisor.Subject{subject}, err
}

// podName takes NAME, pod/NAME, and NAMESPACE/NAME as the commands print it.
func (a *app) podName(argument string) (namespace, name string, err error) {
	if slices.Contains(resource.FileExtensions, filepath.Ext(argument)) {
		return "", "", fmt.Errorf("%q looks like a file; give it with -f", argument)
	}
	prefix, name, qualified := strings.Cut(argument, "/")
	kind, _, _ := strings.Cut(strings.TrimSuffix(prefix, "s"), ".")
	switch {
	case !qualified:
		name = argument
	case slices.Contains([]string{"deploy", "deployment", "statefulset", "daemonset", "replicaset", "job", "cronjob"}, kind):
		return "", "", fmt.Errorf("name a pod, or pipe `kubectl get %s -o yaml` into -f -", argument)
	case kind != "pod" && kind != "po":
		return prefix, name, nil
	}
	namespace, _, err = a.namespace()
	return namespace, name, err
}

func (a *app) workloads(in *input) ([]workload.Workload, error) {
	var documents []yamlfile.Document
	for _, name := range in.files {
		more, err := a.documents(name, in.recursive)
		if err != nil {
			return nil, err
		}
		documents = append(documents, more...)
	}
	workloads, err := workload.Find(documents)
	switch {
	case err != nil:
		return nil, err
	case len(workloads) == 0:
		return nil, fmt.Errorf("there is no pod in %s; give a Pod, or an object with a pod template", strings.Join(in.files, ", "))
	case len(workloads) > maxWorkloads:
		return nil, fmt.Errorf("there are %d pod templates, and one command takes %d; give fewer", len(workloads), maxWorkloads)
	}
	namespace, explicit, err := a.namespace()
	for i := range workloads {
		w := &workloads[i]
		w.Namespace = cmp.Or(w.Namespace, namespace)
		if explicit && w.Namespace != namespace {
			return nil, fmt.Errorf("%s: %s %s is in namespace %s, not %s; leave out -n", w.Where, w.Kind, w.Name, w.Namespace, namespace)
		}
	}
	return workloads, err
}

// documents reads what one -f names. It does not leave that to the Builder, which would fetch URLs and has no limits.
func (a *app) documents(name string, recursive bool) ([]yamlfile.Document, error) {
	if name == "-" && a.from == "-" {
		return nil, errors.New("-f and --from cannot both read standard input")
	}
	if name == "-" && a.fleet == "-" {
		return nil, errors.New("-f and --fleet cannot both read standard input")
	}
	if name == "-" {
		return yamlfile.Parse("standard input", a.In, limits.AsKubectl)
	}
	files, err := resource.ExpandPathsToFileVisitors(nil, name, recursive, resource.FileExtensions, nil)
	if err != nil && strings.Contains(name, "://") {
		return nil, fmt.Errorf("%s: URLs are not fetched; download it, or pipe it into -f -", name)
	}
	var documents []yamlfile.Document
	for _, file := range files {
		more, err := yamlfile.Read(file.(*resource.FileVisitor).Path, limits.AsKubectl)
		if err != nil {
			return nil, err
		}
		documents = append(documents, more...)
	}
	return documents, err
}
