// Package remote lets a second process cause faults in a running lab. The lab listens on a socket
// in its private directory and names it in its kubeconfig, so only the lab's own user can reach it.
package remote

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/nearside-operator/nearside/lab/internal/cluster"
	"github.com/nearside-operator/nearside/lab/internal/controlplane"
)

const (
	// extension is the entry of the kubeconfig's cluster that has the [address].
	extension      = "lab.nearside.dev"
	maxRequestSize = 64 << 10
)

type address struct {
	Socket string `json:"socket"`
}

// Serve takes requests until stop is called, which cuts short those that are under way.
func Serve(ctx context.Context, lab *cluster.Lab) (stop func(), err error) {
	socket := filepath.Join(lab.Dir, "lab.sock")
	if err := advertise(lab.Kubeconfig, socket); err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", socket)
	if err != nil {
		return nil, err
	}
	// A request has the lab's context, so that a caller who leaves does not leave a node down.
	ctx, cancel := context.WithCancel(ctx)
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: (&actor{lab: lab}).handler(ctx)}
	go func() { _ = server.Serve(listener) }() // ends with Shutdown
	return func() {
		cancel()
		_ = server.Shutdown(context.WithoutCancel(ctx)) // the socket goes with the lab's directory
	}, nil
}

func (a *actor) handler(ctx context.Context) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var request Request
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequestSize)).Decode(&request); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		reply, err := a.do(ctx, request)
		switch {
		case ctx.Err() != nil:
			http.Error(w, "the lab has ended", http.StatusServiceUnavailable)
		case err != nil:
			http.Error(w, err.Error(), http.StatusUnprocessableEntity)
		default:
			fmt.Fprint(w, reply)
		}
	}
}

func advertise(kubeconfig, socket string) error {
	config, err := clientcmd.LoadFromFile(kubeconfig)
	if err != nil {
		return err
	}
	raw, err := json.Marshal(address{socket})
	if err != nil {
		return err
	}
	config.Clusters[controlplane.ContextName].Extensions[extension] = &runtime.Unknown{Raw: raw}
	return clientcmd.WriteToFile(*config, kubeconfig)
}

// find takes the kubeconfig as kubectl would, if its name is empty.
func find(kubeconfig string) (socket string, err error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = kubeconfig, nil
	config, err := rules.Load()
	if err != nil {
		return "", err
	}
	var found address
	if lab := config.Clusters[controlplane.ContextName]; lab != nil {
		if entry, ok := lab.Extensions[extension].(*runtime.Unknown); ok && json.Unmarshal(entry.Raw, &found) == nil {
			return found.Socket, nil
		}
	}
	return "", errors.New("the kubeconfig is not that of a running lab; give the one of `lab up` with --kubeconfig or KUBECONFIG")
}

// Send has the lab of that kubeconfig carry the request out, and returns what it says of it.
func Send(ctx context.Context, kubeconfig string, request Request) (string, error) {
	socket, err := find(kubeconfig)
	if err != nil {
		return "", err
	}
	body, err := json.Marshal(request)
	if err != nil {
		return "", err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://lab/", bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	}
	response, err := (&http.Transport{DialContext: dial, DisableKeepAlives: true}).RoundTrip(post)
	if err != nil {
		return "", fmt.Errorf("no answer from the kubeconfig's lab; check that `lab up` still runs: %w", err)
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		return "", errors.New(strings.TrimSpace(string(reply)))
	}
	return string(reply), err
}
