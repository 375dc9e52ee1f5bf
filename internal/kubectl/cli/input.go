package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/nearside-operator/nearside/internal/kubectl/advisor"
	"github.com/nearside-operator/nearside/internal/kubectl/snapshot"
	"github.com/nearside-operator/nearside/internal/kubectl/workload"
	"github.com/nearside-operator/nearside/internal/text/limits"
	"github.com/nearside-operator/nearside/internal/text/yamlfile"
)

// input is the workloads that a command is about: objects of the cluster, or those of files.
type input struct {
	files     []string
	recursive bool
	// objects are those of the files, once they have been read. Standard input and pipes cannot be read twice.
	objects []workload.Object
}

func (a *app) takeInput(cmd *cobra.Command, in *input) {
	cmd.Flags().StringArrayVarP(&in.files, "filename", "f", nil, "a manifest, a folder of them, or - for standard input")
	cmd.Flags().BoolVarP(&in.recursive, "recursive", "R", false, "read the folders within a folder too")
	cmd.Flags().BoolVar(&a.tokens, "tokens", false, "assume that the tokens module is on, which steers CPUs to the zones of free DRA devices")
	_ = cmd.MarkFlagFilename("filename", "yaml", "yml", "json") // the flag exists
	cmd.ValidArgsFunction = a.completePods
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if (len(args) > 0) == (len(in.files) > 0) {
			return errors.New("name a pod or KIND/NAME, or give a manifest with -f")
		}
		return nil
	}
}

// subjects reads files before the cluster, so that a mistake in one is told at once.
func (a *app) subjects(cmd *cobra.Command, in *input, args []string) (*advisor.Cluster, []advisor.Subject, error) {
	if len(args) > 0 {
		return a.namedSubjects(cmd.Context(), args)
	}
	objects, err := a.objects(in)
	if err != nil {
		return nil, nil, err
	}
	source := strings.Join(in.files, ", ")
	first, err := a.read(source, objects, workload.Cluster{})
	if err != nil {
		return nil, nil, err
	}
	s, err := a.snapshot(cmd.Context(), snapshot.Options{Placement: true, Namespace: first.Workloads[0].Namespace})
	if err != nil {
		return nil, nil, err
	}
	manifests, err := a.read(source, objects, a.surroundings(cmd.Context(), s))
	if err != nil {
		return nil, nil, err
	}
	s.Definitions = manifests.Definitions
	s.AddDRA(manifests.DRA)
	advisor.ApplyAdmission(s, manifests.Admission)
	cluster := a.arrange(s)
	subjects := make([]advisor.Subject, len(manifests.Workloads))
	for i, w := range manifests.Workloads {
		subjects[i] = cluster.FromFile(w)
	}
	return cluster, advisor.WithoutOwned(subjects), nil
}

func (a *app) objects(in *input) (_ []workload.Object, err error) {
	if in.objects != nil {
		return in.objects, nil
	}
	var documents []yamlfile.Document
	for _, name := range in.files {
		more, err := a.documents(name, in.recursive)
		if err != nil {
			return nil, err
		}
		documents = append(documents, more...)
	}
	in.objects, err = workload.Objects(documents)
	return in.objects, err
}

// read returns at least one workload. The last has the note about objects that were passed over.
func (a *app) read(source string, objects []workload.Object, cluster workload.Cluster) (*workload.Manifests, error) {
	namespace, explicit, err := a.namespace()
	if err != nil {
		return nil, err
	}
	cluster.Namespace = namespace
	manifests, err := workload.Read(objects, cluster)
	if err != nil {
		return nil, err
	}
	for _, w := range manifests.Workloads {
		if explicit && w.Namespace != namespace {
			return nil, fmt.Errorf("%s: %s %s is in namespace %s, not %s; leave out -n", w.Where, w.Kind, w.Name, w.Namespace, namespace)
		}
	}
	if len(manifests.Workloads) == 0 {
		return nil, fmt.Errorf("there is no pod in %s; %s", source, cmp.Or(manifests.Note(), "give a Pod, or an object with a pod template"))
	}
	if last := &manifests.Workloads[len(manifests.Workloads)-1]; manifests.Note() != "" {
		last.Notes = append(last.Notes, manifests.Note())
	}
	return manifests, nil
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
