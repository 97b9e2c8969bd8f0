package queueyaml

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// Wildcard stands for everyone.
const Wildcard = "*"

// An ACL lists who may submit to a queue and to all beneath it.
type ACL struct {
	everyone      bool
	users, groups []string
	strayWildcard bool // a longer list had a "*", which admits nobody there
}

// parseACL reads users, one space, and groups, each separated by commas.
func parseACL(text string) (ACL, error) {
	users, groups, _ := strings.Cut(strings.TrimRightFunc(text, unicode.IsSpace), " ")
	groups = strings.TrimSpace(groups)
	if strings.ContainsFunc(users+groups, unicode.IsSpace) {
		return ACL{}, fmt.Errorf(`want users, one space, then groups, as in "ann,bob admins"; got %.80q`, text)
	}
	// "ann, bob" looks like two users, but would admit the group bob, and "ann, *" everyone.
	if groups != "" && strings.HasSuffix(users, ",") || strings.HasPrefix(groups, ",") {
		return ACL{}, fmt.Errorf("%.80q is ambiguous, since groups follow the space; write no space beside a comma", text)
	}
	if users == Wildcard || groups == Wildcard {
		return ACL{everyone: true}, nil
	}
	userList, groupList := strings.Split(users, ","), strings.Split(groups, ",")
	a := ACL{strayWildcard: slices.Contains(userList, Wildcard) || slices.Contains(groupList, Wildcard)}
	isNoName := func(item string) bool { return item == "" || item == Wildcard }
	a.users, a.groups = slices.DeleteFunc(userList, isNoName), slices.DeleteFunc(groupList, isNoName)
	return a, nil
}

// Admits reports whether the list names the user or one of the groups.
func (a ACL) Admits(user string, groups []string) bool {
	return a.everyone || slices.Contains(a.users, user) ||
		slices.ContainsFunc(a.groups, func(g string) bool { return slices.Contains(groups, g) })
}
