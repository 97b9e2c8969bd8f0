package queuefile

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

const wildcard = "*"

// An acl lists who may submit to a queue and to all beneath it.
type acl struct {
	everyone      bool
	users, groups []string
	strayWildcard bool // a longer list had a "*", which admits nobody there
}

// parseACL reads users, one space, and groups, each separated by commas.
func parseACL(text string) (acl, error) {
	users, groups, _ := strings.Cut(strings.TrimRightFunc(text, unicode.IsSpace), " ")
	groups = strings.TrimSpace(groups)
	if strings.ContainsFunc(users+groups, unicode.IsSpace) {
		return acl{}, fmt.Errorf(`want users, one space, then groups, as in "ann,bob admins"; got %.80q`, text)
	}
	// "ann, bob" looks like two users, but would admit the group bob, and "ann, *" everyone.
	if groups != "" && strings.HasSuffix(users, ",") || strings.HasPrefix(groups, ",") {
		return acl{}, fmt.Errorf("%.80q is ambiguous, since groups follow the space; write no space beside a comma", text)
	}
	if users == wildcard || groups == wildcard {
		return acl{everyone: true}, nil
	}
	userList, groupList := strings.Split(users, ","), strings.Split(groups, ",")
	a := acl{strayWildcard: slices.Contains(userList, wildcard) || slices.Contains(groupList, wildcard)}
	isNoName := func(item string) bool { return item == "" || item == wildcard }
	a.users, a.groups = slices.DeleteFunc(userList, isNoName), slices.DeleteFunc(groupList, isNoName)
	return a, nil
}

func (a acl) admits(user string, groups []string) bool {
	return a.everyone || slices.Contains(a.users, user) ||
		slices.ContainsFunc(a.groups, func(g string) bool { return slices.Contains(groups, g) })
}
