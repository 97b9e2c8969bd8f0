package web

import (
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/authentication/authenticatorfactory"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

const (
	// apiGroup is the one under which RBAC knows the views.
	apiGroup = "berth-scheduler.github.io"
	// reviewTTL is how long an answer of the API server is remembered.
	reviewTTL = 10 * time.Second
	// reviewRate keeps strangers with made-up tokens from spending the scheduler's share of the API server.
	reviewRate = 50
)

// A guard lets through only those who have a permission.
type guard func(permission authorizer.AttributesRecord, next http.Handler) http.Handler

func unguarded(_ authorizer.AttributesRecord, next http.Handler) http.Handler { return next }

func getPath(path string) authorizer.AttributesRecord {
	return authorizer.AttributesRecord{Verb: "get", Path: path}
}

// list is the permission for a view. Its path would not do, since Kubernetes lets every user get /api/* for discovery.
func list(resource string) authorizer.AttributesRecord {
	return authorizer.AttributesRecord{Verb: "list", APIGroup: apiGroup, Resource: resource, ResourceRequest: true}
}

// delegate returns a guard that asks the API server whose a bearer token is, and what that user may do.
func delegate(cluster *rest.Config) (guard, error) {
	cluster = rest.CopyConfig(cluster)
	cluster.QPS, cluster.Burst, cluster.ContentType = reviewRate, 2*reviewRate, runtime.ContentTypeProtobuf
	client, err := kubernetes.NewForConfig(cluster)
	if err != nil {
		return nil, err
	}
	retries := &wait.Backoff{Duration: 500 * time.Millisecond, Factor: 1.5, Jitter: 0.2, Steps: 3}
	tokens, _, err := authenticatorfactory.DelegatingAuthenticatorConfig{
		TokenAccessReviewClient: client.AuthenticationV1(), TokenAccessReviewTimeout: patience,
		CacheTTL: reviewTTL, WebhookRetryBackoff: retries,
	}.New()
	if err != nil {
		return nil, err
	}
	roles, err := authorizerfactory.DelegatingAuthorizerConfig{
		SubjectAccessReviewClient: client.AuthorizationV1(),
		AllowCacheTTL:             reviewTTL, DenyCacheTTL: reviewTTL, WebhookRetryBackoff: retries,
	}.New()
	if err != nil {
		return nil, err
	}
	return func(permission authorizer.AttributesRecord, next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			caller, known, err := tokens.AuthenticateRequest(r)
			if err != nil || !known {
				w.Header().Set("WWW-Authenticate", "Bearer")
				http.Error(w, "this needs a bearer token that the API server accepts", http.StatusUnauthorized)
				return
			}
			asked := permission
			asked.User = caller.User
			decision, _, err := roles.Authorize(r.Context(), asked)
			switch {
			case decision == authorizer.DecisionAllow:
				next.ServeHTTP(w, r)
			case err != nil:
				slog.Warn("cannot check a permission", "error", err)
				http.Error(w, "the API server cannot say whether you may read this", http.StatusServiceUnavailable)
			default:
				http.Error(w, fmt.Sprintf("user %q may not read this", caller.User.GetName()), http.StatusForbidden)
			}
		})
	}, nil
}
