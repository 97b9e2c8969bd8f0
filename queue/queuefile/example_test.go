package queuefile_test

import (
	"fmt"
	"strings"

	"github.com/berth-scheduler/berth/queue/queuefile"
)

func Example() {
	file, err := queuefile.Read("queues.yaml", strings.NewReader(`
partitions:
  - placementrules:
      - {name: user, create: true, parent: {name: fixed, value: root.users}}
    queues:
      - name: users
        parent: true
        submitacl: " staff"
        properties: {application.sort.polcy: fair}
        childtemplate: {resources: {max: {vcore: 8}}}
`))
	if err != nil {
		panic(err)
	}
	fmt.Println(file.Warnings[0])

	admission := file.Partitions[0].Admission
	leaf, err := admission.Admit(queuefile.Request{User: "ann", UserGroups: []string{"staff"}})
	if err != nil {
		panic(err)
	}
	fmt.Println(leaf.Path(), leaf.Max())

	_, err = admission.Admit(queuefile.Request{User: "bob"})
	fmt.Println(err)
	// Output:
	// queues.yaml:9: "application.sort.polcy": has no effect: unknown property; did you mean "application.sort.policy"?
	// root.users.ann cpu=8
	// no queue admits the app: rule 1 (user): no ACL lets user "bob" submit to "root.users.bob"; last resort: queue "root.default": no such queue
}
