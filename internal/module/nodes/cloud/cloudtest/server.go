// Package cloudtest has stand-ins for EC2, Compute Engine and buckets. They listen on loopback
// and speak the vendors' wire formats, so that the real client libraries can be used against them.
package cloudtest

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
)

// Call is a request that a stand-in received.
type Call struct {
	// Name is the API's name for it, such as DescribeInstances.
	Name string
	// Subjects are the instances, groups or files that it names.
	Subjects []string
}

// Mishap is a way in which a call goes wrong.
type Mishap int

// The mishaps.
const (
	None Mishap = iota
	Throttle
	Deny
	// Fail is an internal error of the server.
	Fail
	// Hang never answers.
	Hang
)

// Server is what the stand-ins share.
type Server struct {
	// URL is the endpoint.
	URL string

	server *httptest.Server

	mu     sync.Mutex
	calls  []Call
	mishap func(Call) Mishap
	// pageSize is 0 for as many items as were asked for.
	pageSize int
}

func (s *Server) start(handler http.Handler) {
	s.server = httptest.NewServer(handler)
	s.URL = s.server.URL
}

// Close stops the server, and ends the calls that hang.
func (s *Server) Close() {
	_ = s.server.Listener.Close() // else a new call could hang
	s.server.CloseClientConnections()
	s.server.Close()
}

// Inject decides the fate of each later call. Calls to decide do not overlap; nil ends the mishaps.
func (s *Server) Inject(decide func(Call) Mishap) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.mishap = decide
}

// Always is the decision that every call goes one way.
func Always(mishap Mishap) func(Call) Mishap { return func(Call) Mishap { return mishap } }

// First is the decision that the next n calls go one way.
func First(n int, mishap Mishap) func(Call) Mishap {
	return func(Call) Mishap {
		if n--; n < 0 {
			return None
		}
		return mishap
	}
}

// About is the decision that every call that names a subject goes one way.
func About(subject string, mishap Mishap) func(Call) Mishap {
	return func(call Call) Mishap {
		if slices.Contains(call.Subjects, subject) {
			return mishap
		}
		return None
	}
}

// SmallPages makes listings come in pages of this size, each after an empty page that has a token.
func (s *Server) SmallPages(size int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pageSize = size
}

// Calls returns the requests so far.
func (s *Server) Calls() []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.calls)
}

// receive logs a call and returns its fate. A call that hangs returns only when the client has left.
func (s *Server) receive(r *http.Request, authorized bool, name string, subjects ...string) Mishap {
	s.mu.Lock()
	call, mishap := Call{Name: name, Subjects: subjects}, None
	s.calls = append(s.calls, call)
	if !authorized {
		mishap = Deny
	} else if s.mishap != nil {
		mishap = s.mishap(call)
	}
	s.mu.Unlock()
	if mishap == Hang {
		<-r.Context().Done()
		return Fail
	}
	return mishap
}

// page returns the items that a token stands for, and the next token. The caller holds the lock.
func page[T any](s *Server, items []T, token string, limit int) (part []T, next string) {
	number, _ := strconv.Atoi(token)
	size, index := limit, number
	if s.pageSize > 0 {
		if number%2 == 0 {
			return nil, strconv.Itoa(number + 1)
		}
		size, index = s.pageSize, number/2
	}
	if (index+1)*size < len(items) {
		next = strconv.Itoa(number + 1)
	}
	return items[min(index*size, len(items)):min((index+1)*size, len(items))], next
}
