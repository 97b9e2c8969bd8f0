package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"github.com/berth-scheduler/berth/examples/kubernetes/internal/testcluster"
)

// useHTTPS has requests to a scheduler trust some authorities or, as the kubelet's probes do, any.
func (s *scheduler) useHTTPS(authorities *x509.CertPool) {
	s.url = strings.Replace(s.url, "http:", "https:", 1)
	s.client = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: authorities, InsecureSkipVerify: authorities == nil}}}
}

// account makes a service account, and returns its user name and a token.
func (w *world) account(name string) (user, token string) {
	require.NoError(w, errorOf(shared.Client.CoreV1().ServiceAccounts(w.name).Create(w.ctx, &v1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})))
	token, err := shared.Token(w.ctx, w.name, name)
	require.NoError(w, err)
	return "system:serviceaccount:" + w.name + ":" + name, token
}

// The control plane has what one kubectl apply installed. This runs the Deployment's command, but listens on loopback.
func TestDefaultInstall(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 8)
	deployment, err := shared.Client.AppsV1().Deployments("berth").Get(w.ctx, "berth-scheduler", metav1.GetOptions{})
	require.NoError(t, err)
	container := deployment.Spec.Template.Spec.Containers[0]
	w.schedulerName = "berth"
	s := w.launch(append(container.Args, "-listen=127.0.0.1:0", "-secure-loopback")...)
	s.useHTTPS(nil)
	w.awaitReady()
	for _, probe := range []*v1.Probe{container.LivenessProbe, container.ReadinessProbe} {
		assert.Equal(t, v1.URISchemeHTTPS, probe.HTTPGet.Scheme)
		status, _ := s.get(probe.HTTPGet.Path)
		assert.Equal(t, http.StatusOK, status)
	}

	tenant, tenantToken := w.account("tenant")
	scraper, scraperToken := w.account("scraper")
	reader, readerToken := w.account("reader")
	w.grant("berth-metrics-reader", scraper)
	w.grant("berth-api-reader", reader)
	w.awaitPermission(reader, authorizationv1.ResourceAttributes{Verb: "list", Group: "berth-scheduler.github.io", Resource: "apps"})
	pod := w.pod("pod", 1, inQueue("research", "app"), asUser(tenant))
	require.NoError(t, errorOf(w.tenant(tenant).CoreV1().Pods(w.name).Create(w.ctx, pod, metav1.CreateOptions{})))
	w.running("pod")
	for _, caller := range []struct {
		name, token  string
		metrics, api int
	}{
		{"no token", "", http.StatusUnauthorized, http.StatusUnauthorized},
		{"a made-up token", "made-up", http.StatusUnauthorized, http.StatusUnauthorized},
		{"a tenant", tenantToken, http.StatusForbidden, http.StatusForbidden},
		{"a scraper", scraperToken, http.StatusOK, http.StatusForbidden},
		{"a reader", readerToken, http.StatusForbidden, http.StatusOK},
	} {
		s.token = caller.token
		for path, want := range map[string]int{"/metrics": caller.metrics, "/api/apps": caller.api, "/api/queues": caller.api, "/api/reasons": caller.api} {
			status, body := s.get(path)
			assert.Equal(t, want, status, "%s for %s: %s", path, caller.name, body)
		}
	}

	// The pod has named another tenant's queue.
	s.token = readerToken
	assert.Equal(t, "root."+w.name, w.app("app").Queue)
	assert.Equal(t, tenant, w.app("app").User)

	require.NoError(t, shared.Kubectl("", "apply", "--warnings-as-errors", "-f", "../deploy/samples/driver.yaml"))
	w.await("the owner of the queue is admitted to it", func() bool {
		_, body := s.get("/api/apps")
		return strings.Contains(body, `"queue": "root.research"`)
	})
	require.NoError(t, shared.Kubectl("", "delete", "pod", "driver", "--namespace=research", "--force"))
}

func TestSamplesAreValid(t *testing.T) {
	t.Parallel()
	usePlane(t)
	require.NoError(t, shared.InstallPodGroups(t.Context()))
	for _, name := range []string{"batch", "research"} { // a dry run would not make them
		require.NoError(t, shared.Kubectl(`{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "`+name+`"}}`, "apply", "--server-side", "-f", "-"))
	}
	require.NoError(t, shared.Kubectl("", "apply", "--dry-run=server", "--warnings-as-errors", "-f", "../deploy/samples"))
}

func TestEndpointsUseAGivenCertificateAndFailClosed(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	require.NoError(t, err)
	certFile, keyFile := filepath.Join(t.TempDir(), "tls.crt"), filepath.Join(t.TempDir(), "tls.key")
	require.NoError(t, os.WriteFile(certFile, certificate, 0o600))
	require.NoError(t, os.WriteFile(keyFile, key, 0o600))
	authorities, err := cert.NewPoolFromBytes(certificate)
	require.NoError(t, err)
	s := w.launch("-tls-cert-file="+certFile, "-tls-key-file="+keyFile)
	s.useHTTPS(authorities)
	w.awaitReady()

	s.token = shared.Config.BearerToken
	outage := w.proxy.answer("subjectaccessreviews", http.StatusBadGateway, false)
	status, _ := s.get("/api/apps")
	assert.Equal(t, http.StatusServiceUnavailable, status)
	outage.lift()
	assert.Empty(t, w.apps())
}

func TestOnlyOneOfTwoCopiesSchedules(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 2)
	w.launch()
	leader := w.awaitReady()
	w.launch()
	standby := w.awaitReady()
	w.scheduler = leader
	w.run("pod", 1)
	status, _ := standby.get("/api/apps")
	assert.Equal(t, http.StatusServiceUnavailable, status)
	_, metrics := standby.get("/metrics")
	assert.NotContains(t, metrics, "berth_requests_total")
}

func TestPausedLeaderWritesNothingMore(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 2)
	w.args = []string{"-leader-elect", "-lease-duration=9s"}
	standbysProxy, leadersProxy := w.proxy, newProxy(t)
	w.proxy = leadersProxy
	leader := w.start()
	w.proxy = standbysProxy
	w.start()
	require.NoError(t, leader.Signal(syscall.SIGSTOP))
	writes := leadersProxy.answer("^(POST|PATCH|DELETE) ", http.StatusBadGateway, false)
	// It will wake to the news of a pod that seems to wait.
	binding := w.proxy.stall("POST .*/pod/binding")
	w.create("pod", 1)
	w.awaitFault(binding, 1)
	require.NoError(t, leader.Signal(syscall.SIGCONT))
	w.await("the old leader has exited", leader.Exited)
	assert.Zero(t, writes.met.Load())
	binding.lift()
	w.running("pod")
}

// It is not parallel, since all tests share the policy.
func TestNoUserIsBelievedWithoutThePolicy(t *testing.T) {
	w := newWorld(t, 8)
	w.start()
	own := func(app string) option { return all(label("applicationId", app), asUser("ada")) }
	w.run("checked", 1, own("checked"))
	assert.Equal(t, "ada", w.app("checked").User)

	reinstall := func() {
		require.NoError(t, shared.Kubectl("", "apply", "-k", "../deploy"))
		time.Sleep(testcluster.PolicyLag)
	}
	require.NoError(t, shared.Kubectl("", "delete", "validatingadmissionpolicybinding", "berth-scheduler"))
	defer reinstall()
	w.scheduler.Kill()
	w.start()
	w.run("unchecked", 1, own("unchecked"))
	w.awaitEvent(w.name, "unchecked", "UncheckedUser", "is not in force")
	assert.Equal(t, "nobody", w.app("unchecked").User)
	assert.Equal(t, "nobody", w.app("checked").User, "its record could have been rewritten")

	w.scheduler.Kill()
	w.start("-trust-pod-users")
	w.run("trusted", 1, own("trusted"))
	assert.Equal(t, "ada", w.app("trusted").User)

	w.scheduler.Kill()
	w.create("early", 1, own("early"))
	reinstall()
	w.start()
	w.run("late", 1, own("late"))
	w.awaitEvent(w.name, "early", "UncheckedUser", "is older than")
	assert.Equal(t, "nobody", w.app("early").User)
	assert.Equal(t, "ada", w.app("late").User)
	assert.Equal(t, "ada", w.app("checked").User, "a record from before the policy is restored")
}
