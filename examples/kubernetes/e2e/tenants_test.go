package e2e

import (
	"fmt"

	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// tenant returns the client of a user in the group staff, who may do anything within the world's namespace and nothing outside it.
func (w *world) tenant(user string) kubernetes.Interface {
	_, err := shared.Client.RbacV1().RoleBindings(w.name).Create(w.ctx, &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "tenant-"},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}},
	}, metav1.CreateOptions{})
	require.NoError(w, err)
	w.awaitPermission(user, authorizationv1.ResourceAttributes{Namespace: w.name, Verb: "create", Resource: "pods"})
	config := rest.CopyConfig(shared.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: user, Groups: []string{"staff"}}
	client, err := kubernetes.NewForConfig(config)
	require.NoError(w, err)
	return client
}

// grant binds a cluster role to a user for the whole cluster.
func (w *world) grant(role, user string) {
	require.NoError(w, shared.Kubectl("", "create", "clusterrolebinding", w.name+"-"+role, "--clusterrole="+role, "--user="+user))
}

func (w *world) awaitPermission(user string, permission authorizationv1.ResourceAttributes) {
	w.await(fmt.Sprintf("%s may %s %s", user, permission.Verb, permission.Resource), func() bool {
		review, err := shared.Client.AuthorizationV1().SubjectAccessReviews().Create(w.ctx, &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{User: user, ResourceAttributes: &permission}}, metav1.CreateOptions{})
		require.NoError(w, err)
		return review.Status.Allowed
	})
}

// refused asserts that the admission policy has refused a request, with a message that has some text.
func (w *world) refused(err error, text string, what ...any) {
	w.Helper()
	require.ErrorContains(w, err, "ValidatingAdmissionPolicy 'berth-scheduler", what...)
	require.ErrorContains(w, err, text, what...)
	require.True(w, apierrors.IsForbidden(err), what...)
}

// errorOf drops the object that a request returns.
func errorOf[T any](_ T, err error) error { return err }
