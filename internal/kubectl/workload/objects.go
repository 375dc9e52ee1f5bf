package workload

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/nearside-operator/nearside/internal/text"
	"github.com/nearside-operator/nearside/internal/text/limits"
	"github.com/nearside-operator/nearside/internal/text/yamlfile"
)

// maxTypeLength is above the length of any apiVersion and kind. It matters because a List repeats them in each item.
const maxTypeLength = 400

// maxObjects limits the objects of all documents. The Builder takes a kilobyte even for an item that is "{}".
const maxObjects = 50_000

var errTooManyObjects = fmt.Errorf("the manifests have more than %d objects; give fewer", maxObjects)

// Object is an object of a manifest, which may be of any kind.
type Object struct {
	*unstructured.Unstructured
	// Where locates the object in its file.
	Where string
	// unset names the parameters without a value that the object uses, if it is from an OpenShift Template.
	unset []string
}

// Objects returns the objects that kubectl would send for the documents, with each List replaced by its items.
func Objects(documents []yamlfile.Document) ([]Object, error) {
	var objects []Object
	for _, document := range documents {
		if err := checkDocument(document.JSON, maxObjects-len(objects)); err != nil {
			return nil, fmt.Errorf("%s: %w", document.Where, err)
		}
		infos, err := resource.NewLocalBuilder().Unstructured().Stream(bytes.NewReader(document.JSON), document.Where).Flatten().Do().Infos()
		if err != nil {
			return nil, fmt.Errorf("%s: %s", document.Where, text.Cut(err.Error(), 500))
		}
		for i, info := range infos {
			object := Object{Unstructured: info.Object.(*unstructured.Unstructured), Where: document.Where}
			if len(infos) > 1 {
				object.Where += fmt.Sprintf(", item %d", i+1)
			}
			objects = append(objects, object)
		}
	}
	return objects, nil
}

// checkDocument applies the limits that need a document's own text, which the Builder does not keep.
func checkDocument(document json.RawMessage, objectsLeft int) error {
	var header struct {
		metav1.TypeMeta
		Items []json.RawMessage `json:"items"`
	}
	switch {
	case kjson.Unmarshal(document, &header) != nil:
		return errors.New("not a Kubernetes object; it needs apiVersion and kind")
	case header.Kind == "":
		return errors.New("kind is missing; check its spelling")
	case len(header.APIVersion)+len(header.Kind) > maxTypeLength:
		return errNoKind(header.TypeMeta)
	case max(len(header.Items), 1) > objectsLeft:
		return errTooManyObjects
	}
	if typed, err := scheme.Scheme.New(header.GroupVersionKind()); err == nil {
		return limits.CheckDecoding(document, typed)
	}
	return nil
}

func errNoKind(header metav1.TypeMeta) error {
	return fmt.Errorf("there is no kind %.60q in %.60q; check the spelling of both", header.Kind, header.APIVersion)
}
