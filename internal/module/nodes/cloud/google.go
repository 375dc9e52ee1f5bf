package cloud

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"
)

// googleClient signs requests with the application default credentials, and names their project.
func googleClient(ctx context.Context, scope string, timeout time.Duration) (client *http.Client, project string, err error) {
	// Tokens are fetched under this context, out of the reach of any request's deadline.
	ctx = context.WithValue(ctx, oauth2.HTTPClient, &http.Client{Timeout: timeout})
	credentials, err := google.FindDefaultCredentials(ctx, scope)
	if err != nil {
		return nil, "", fmt.Errorf("%w; outside Google Cloud, mount a credentials file in the manager and name it in GOOGLE_APPLICATION_CREDENTIALS", err)
	}
	return &http.Client{Transport: &oauth2.Transport{Source: credentials.TokenSource}}, credentials.ProjectID, nil
}

// googleEndpoint takes a URL with or without the API's own path.
func googleEndpoint(url, apiPath string) []option.ClientOption {
	if url == "" {
		return nil
	}
	return []option.ClientOption{option.WithEndpoint(strings.TrimSuffix(strings.TrimSuffix(url, "/")+"/", apiPath[1:]) + apiPath[1:])}
}

func classifyGoogle(err error) outcome {
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok && refusal.Response.StatusCode < http.StatusInternalServerError {
		return denied
	}
	refusal, ok := errors.AsType[*googleapi.Error](err)
	switch {
	case !ok:
		return failed
	// Compute Engine throttles with the status of a denial.
	case refusal.Code == http.StatusTooManyRequests || slices.ContainsFunc(refusal.Errors, func(item googleapi.ErrorItem) bool {
		return item.Reason == "rateLimitExceeded" || item.Reason == "userRateLimitExceeded"
	}):
		return throttled
	case refusal.Code == http.StatusUnauthorized || refusal.Code == http.StatusForbidden:
		return denied
	case refusal.Code == http.StatusNotFound:
		return missing
	default:
		return failed
	}
}
