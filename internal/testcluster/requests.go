package testcluster

import (
	"net/http"
	"sync"

	"k8s.io/client-go/rest"
)

// Requests logs what a client sends, each request as "METHOD /path".
type Requests struct {
	mu                     sync.Mutex
	all, writes, forbidden []string
}

// Record returns a copy of config whose requests are logged.
func Record(config *rest.Config) (*rest.Config, *Requests) {
	log := &Requests{}
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return RoundTripper(func(request *http.Request) (*http.Response, error) {
			response, err := next.RoundTrip(request)
			log.add(request, err == nil && response.StatusCode == http.StatusForbidden)
			return response, err
		})
	})
	return config, log
}

// RoundTripper is a function that serves as an http.RoundTripper.
type RoundTripper func(*http.Request) (*http.Response, error)

// RoundTrip calls the function.
func (f RoundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

func (r *Requests) add(request *http.Request, forbidden bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	line := request.Method + " " + request.URL.Path
	r.all = append(r.all, line)
	if request.Method != http.MethodGet {
		r.writes = append(r.writes, line)
	}
	if forbidden {
		r.forbidden = append(r.forbidden, line)
	}
}

// All returns every request so far.
func (r *Requests) All() []string { return r.read(&r.all) }

// Writes returns the requests other than GET.
func (r *Requests) Writes() []string { return r.read(&r.writes) }

// Forbidden returns the requests that the server refused for lack of rights.
func (r *Requests) Forbidden() []string { return r.read(&r.forbidden) }

func (r *Requests) read(lines *[]string) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return append([]string(nil), *lines...)
}
