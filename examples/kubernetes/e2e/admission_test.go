package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
)

const (
	userInfoKey    = "yunikorn.apache.org/user.info"
	usernameKey    = "yunikorn.apache.org/username"
	evictionKey    = "berth-scheduler.github.io/eviction"
	placeholderKey = "internal.yunikorn.apache.org/placeholder"
)

var dryRun = metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}

func TestTenantNamesOnlyItself(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.start()
	pods := w.tenant("ada").CoreV1().Pods(w.name)
	create := func(o option) error { return errorOf(pods.Create(w.ctx, w.pod("pod", 1, o), dryRun)) }
	for _, info := range []string{
		``, `{"user":"ada"}`, `{"user": "ada", "groups": []}`, `{"groups":["staff"],"user":"ada"}`,
		"{\n  \"user\": \"ada\",\n  \"groups\": [ \"staff\", \"system:authenticated\" ]\n}\n",
	} {
		require.NoError(t, create(annotation(userInfoKey, info)), info)
	}
	for _, info := range []string{
		`{"user": "bob"}`, `{"user": "ada", "groups": ["admins"]}`, `{"groups": ["staff", "admins"], "user": "ada"}`,
		`{"user": "ada", "user": "bob"}`, `{"user": "ada", "USER": "bob"}`, `{"user": "ada", "Groups": ["admins"]}`,
		`{"groups": [], "user": "ada", "groups": ["admins"]}`, `{"user": "ada", "groups": ["staff", "]", "admins"]}`,
		`{"user": "ada", "\u0075ser": "bob"}`, `{"user": "ada\"bob"}`, `{"groups": ["ada"], "user": "staff"}`, `ada`,
	} {
		w.refused(create(annotation(userInfoKey, info)), `must name you and only groups of yours, as in {"user": "ada"`, info)
	}
	require.NoError(t, create(label(usernameKey, "ada")))
	w.refused(create(label(usernameKey, "bob")), "must name you, ada")
	w.refused(create(all(asUser("ada"), label(usernameKey, "bob"))), "must name you, ada")

	pods = w.tenant(`CORP\ada`).CoreV1().Pods(w.name)
	require.NoError(t, create(asUser(`CORP\ada`)))
	w.refused(create(asUser(`CORP\\ada`)), "must name you")
}

func TestTenantCannotChangeWhatARestartReads(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 4)
	w.start()
	core := w.tenant("ada").CoreV1()
	pods := core.Pods(w.name)
	patch := func(name, body string, subresource ...string) error {
		return errorOf(pods.Patch(w.ctx, name, types.StrategicMergePatchType, []byte(body), metav1.PatchOptions{}, subresource...))
	}
	setting := func(field, key, value string) string {
		return fmt.Sprintf(`{"metadata": {%q: {%q: %s}}}`, field, key, value)
	}
	require.NoError(t, errorOf(pods.Create(w.ctx, w.pod("driver", 1, w.driver(1, 1, ""), asUser("ada")), metav1.CreateOptions{})))
	w.running("driver")
	assert.Equal(t, "ada", w.app("job").User)
	w.create("waiting", 8)

	for _, key := range []string{recordKey, evictionKey, placeholderKey} {
		w.refused(errorOf(pods.Create(w.ctx, w.pod("pod", 1, annotation(key, "true")), dryRun)), "only a scheduler", key)
		binding := &v1.Binding{ObjectMeta: metav1.ObjectMeta{Name: "waiting", Annotations: map[string]string{key: "true"}}, Target: v1.ObjectReference{Name: w.node("a")}}
		w.refused(pods.Bind(w.ctx, binding, metav1.CreateOptions{}), "only a scheduler", key)
		w.refused(core.RESTClient().Post().Namespace(w.name).Resource("bindings").Body(binding).Do(w.ctx).Error(), "only a scheduler", key)
	}
	for _, subresource := range [][]string{nil, {"status"}} {
		for body, message := range map[string]string{
			setting("annotations", recordKey, `"{}"`):                              "only a scheduler",
			setting("annotations", recordKey, `null`):                              "only a scheduler",
			setting("annotations", evictionKey, `"{}"`):                            "only a scheduler",
			setting("annotations", placeholderKey, `"true"`):                       "only a scheduler",
			setting("annotations", userInfoKey, `"{\"user\": \"bob\"}"`):           "must name you",
			setting("labels", usernameKey, `"bob"`):                                "must name you",
			setting("annotations", userInfoKey, `null`):                            "keeps its app",
			setting("labels", "applicationId", `"other"`):                          "keeps its app",
			setting("labels", "scheduling.x-k8s.io/pod-group", `"other"`):          "keeps its app",
			setting("annotations", "yunikorn.apache.org/task-group-name", `"any"`): "keeps its app",
			`{"metadata": {"ownerReferences": [{"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "d", "uid": "1", "controller": true}]}}`: "DaemonSet",
		} {
			if message == "DaemonSet" && subresource != nil { // a write to the status leaves the owners alone
				continue
			}
			w.refused(patch("driver", body, subresource...), message, body, subresource)
		}
		require.NoError(t, patch("driver", setting("labels", "team", `"blue"`), subresource...))
	}
	w.refused(patch("waiting", `{"status": {"nominatedNodeName": "any"}}`, "status"), "nominate")
	w.refused(patch(w.placeholders(1, 0)[0],
		`{"spec": {"containers": [{"name": "pause", "resources": {"requests": {"cpu": "3"}, "limits": {"cpu": "3"}}}]}}`, "resize"), "keeps its size")
	require.NoError(t, patch("driver", `{"spec": {"containers": [{"name": "main", "resources": {"requests": {"cpu": "2"}}}]}}`, "resize"))
}

func TestTenantCannotSetItsNamespacesLimits(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.start()
	w.annotateNamespace("namespace.quota", `{"cpu": "1"}`)
	namespaces := w.tenant("ada").CoreV1().Namespaces()
	patch := func(key, value string, subresource ...string) error {
		body := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: %s}}}`, key, value)
		return errorOf(namespaces.Patch(w.ctx, w.name, types.MergePatchType, body, metav1.PatchOptions{}, subresource...))
	}
	for key, value := range map[string]string{"namespace.quota": "null", "namespace.guaranteed": `"{}"`, "parentqueue": `"root.research"`} {
		w.refused(patch("yunikorn.apache.org/"+key, value), "may edit every namespace", key)
		w.refused(patch("yunikorn.apache.org/"+key, value, "status"), "may edit every namespace", key)
	}
	require.NoError(t, patch("team", `"blue"`))
}

// workloads creates an object of each kind that has a pod template, and returns the errors by kind. Each has one pod, whose app is the kind.
func (w *world) workloads(client kubernetes.Interface, options metav1.CreateOptions, user option) map[string]error {
	meta := func(kind string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: kind} }
	selector := func(kind string) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchLabels: map[string]string{"applicationId": kind}}
	}
	template := func(kind string) v1.PodTemplateSpec {
		pod := w.pod("", 1, label("applicationId", kind), user)
		return v1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}
	}
	job := func(kind string) batchv1.JobSpec {
		spec := batchv1.JobSpec{Template: template(kind)}
		spec.Template.Spec.RestartPolicy = v1.RestartPolicyNever
		return spec
	}
	apps, batch, core := client.AppsV1(), client.BatchV1(), client.CoreV1()
	return map[string]error{
		"job": errorOf(batch.Jobs(w.name).Create(w.ctx, &batchv1.Job{ObjectMeta: meta("job"), Spec: job("job")}, options)),
		"cronjob": errorOf(batch.CronJobs(w.name).Create(w.ctx, &batchv1.CronJob{ObjectMeta: meta("cronjob"),
			Spec: batchv1.CronJobSpec{Schedule: "0 0 1 1 *", JobTemplate: batchv1.JobTemplateSpec{Spec: job("cronjob")}}}, options)),
		"deployment": errorOf(apps.Deployments(w.name).Create(w.ctx, &appsv1.Deployment{ObjectMeta: meta("deployment"),
			Spec: appsv1.DeploymentSpec{Selector: selector("deployment"), Template: template("deployment")}}, options)),
		"replicaset": errorOf(apps.ReplicaSets(w.name).Create(w.ctx, &appsv1.ReplicaSet{ObjectMeta: meta("replicaset"),
			Spec: appsv1.ReplicaSetSpec{Selector: selector("replicaset"), Template: template("replicaset")}}, options)),
		"statefulset": errorOf(apps.StatefulSets(w.name).Create(w.ctx, &appsv1.StatefulSet{ObjectMeta: meta("statefulset"),
			Spec: appsv1.StatefulSetSpec{Selector: selector("statefulset"), Template: template("statefulset")}}, options)),
		"daemonset": errorOf(apps.DaemonSets(w.name).Create(w.ctx, &appsv1.DaemonSet{ObjectMeta: meta("daemonset"),
			Spec: appsv1.DaemonSetSpec{Selector: selector("daemonset"), Template: template("daemonset")}}, options)),
		"controller": errorOf(core.ReplicationControllers(w.name).Create(w.ctx, &v1.ReplicationController{ObjectMeta: meta("controller"),
			Spec: v1.ReplicationControllerSpec{Template: new(template("controller"))}}, options)),
		"template": errorOf(core.PodTemplates(w.name).Create(w.ctx, &v1.PodTemplate{ObjectMeta: meta("template"), Template: template("template")}, options)),
	}
}

// It is not parallel, since the controllers serve the whole cluster.
func TestControllersWorkUnderThePolicy(t *testing.T) {
	w := newWorld(t, 16)
	w.start()
	ada, bob := w.tenant("ada"), w.tenant("bob")
	for _, forged := range []option{asUser("bob"), label(usernameKey, "bob"), annotation(recordKey, "{}")} {
		for kind, err := range w.workloads(ada, dryRun, forged) {
			w.refused(err, "denied", kind)
		}
	}
	for kind, err := range w.workloads(ada, metav1.CreateOptions{}, asUser("ada")) {
		require.NoError(t, err, kind)
	}
	controllers, err := shared.RunControllers("job", "deployment", "replicaset", "statefulset", "daemonset", "replicationcontroller")
	requireAssets(t, err)
	defer controllers.Kill()
	for _, kind := range []string{"job", "deployment", "replicaset", "statefulset", "daemonset", "controller"} {
		w.await("the pod of the "+kind+" runs", func() bool { return !w.app(kind).Used.IsZero() })
		assert.Equal(t, "ada", w.app(kind).User, kind)
	}

	// Another user may roll the Deployment out again, and may not give it to a third.
	roll := func(key, value string) error {
		body := fmt.Appendf(nil, `{"spec": {"template": {"metadata": {"annotations": {%q: %q}}}}}`, key, value)
		return errorOf(bob.AppsV1().Deployments(w.name).Patch(w.ctx, "deployment", types.MergePatchType, body, metav1.PatchOptions{}))
	}
	w.refused(roll(userInfoKey, `{"user": "eve"}`), "must name you")
	require.NoError(t, roll("restarted", "now"))
	w.await("the rollout is over", func() bool {
		d, err := ada.AppsV1().Deployments(w.name).Get(w.ctx, "deployment", metav1.GetOptions{})
		require.NoError(t, err)
		return d.Status.ObservedGeneration == d.Generation && d.Status.UpdatedReplicas == 1 && d.Status.Replicas == 1
	})

	// The shipped Deployment's pods pass the policy and their namespace's Pod Security level too.
	w.await("the scheduler's Deployment has its pods", func() bool {
		pods, err := shared.Client.CoreV1().Pods("berth").List(w.ctx, metav1.ListOptions{})
		require.NoError(t, err)
		return len(pods.Items) == 2
	})
	controllers.Kill()
	for _, pod := range w.list() { // a Job's pods have a finalizer
		w.patch(pod.Name, `{"metadata": {"finalizers": null}}`)
	}
}

func TestOperatorsWorkUnderThePolicy(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 4)
	w.start()
	operator := "system:serviceaccount:" + w.name + ":operator"
	pods := w.tenant(operator).CoreV1().Pods(w.name)
	create := func(name string, options ...option) error {
		return errorOf(pods.Create(w.ctx, w.pod(name, 1, options...), metav1.CreateOptions{}))
	}
	require.NoError(t, create("driver", w.driver(1, 1, "")))
	w.running("driver")
	require.NoError(t, create("executor", member("executor")))
	w.running("executor")
	update := w.get("executor")
	update.Labels["role"], update.Finalizers = "worker", nil
	require.NoError(t, errorOf(pods.Update(w.ctx, update, metav1.UpdateOptions{})))

	forAda := all(label("applicationId", "for-ada"), asUser("ada"))
	w.refused(create("for-ada", forAda), "must name you")
	w.grant("berth-vouch-for-users", operator)
	w.awaitPermission(operator, authorizationv1.ResourceAttributes{Verb: "vouch", Group: "berth-scheduler.github.io", Resource: "users"})
	require.NoError(t, create("for-ada", forAda))
	w.running("for-ada")
	assert.Equal(t, "ada", w.app("for-ada").User)
}
