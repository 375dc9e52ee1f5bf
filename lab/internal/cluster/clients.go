package cluster

import (
	"context"
	"crypto/tls"
	"io"
	"net/http"
	"os/exec"
	"strings"

	"github.com/nearside-operator/nearside/lab/internal/assets"
)

// Command prepares a line of kubectl or its plugin for the cluster of a kubeconfig. No word of it may hold a space.
func (l *Lab) Command(ctx context.Context, kubeconfig, input, line string) (*exec.Cmd, error) {
	words := strings.Fields(strings.Replace(line, "kubectl numa", "kubectl-numa", 1))
	path, err := assets.Program(words[0])
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, path, words[1:]...)
	// With a home of its own, it leaves no discovery cache in the user's.
	cmd.Env, cmd.Stdin = []string{"KUBECONFIG=" + kubeconfig, "HOME=" + l.Dir}, strings.NewReader(input)
	return cmd, nil
}

// Scrape gets the metrics of one of a lab's programs, whose certificate is self-signed.
func Scrape(ctx context.Context, origin, token string) (code int, body string, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, origin+"/metrics", nil)
	if err != nil {
		return 0, "", err
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return 0, "", err
	}
	defer func() { _ = response.Body.Close() }()
	content, err := io.ReadAll(response.Body)
	return response.StatusCode, string(content), err
}
