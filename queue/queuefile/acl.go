package queuefile

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// An acl lists who may submit to a queue and to all beneath it.
type acl struct{ users, groups []string }

// parseACL reads users, one space, and groups, each separated by commas.
func parseACL(text string) (acl, error) {
	users, groups, _ := strings.Cut(strings.TrimRightFunc(text, unicode.IsSpace), " ")
	if groups = strings.TrimSpace(groups); strings.ContainsFunc(users+groups, unicode.IsSpace) {
		return acl{}, fmt.Errorf(`want users, one space, then groups, as in "ann,bob admins"; got %.80q`, text)
	}
	comma := func(r rune) bool { return r == ',' }
	return acl{strings.FieldsFunc(users, comma), strings.FieldsFunc(groups, comma)}, nil
}

func (a acl) admits(user string, groups []string) bool {
	return slices.ContainsFunc(a.users, func(u string) bool { return u == "*" || u == user }) ||
		slices.ContainsFunc(a.groups, func(g string) bool { return g == "*" || slices.Contains(groups, g) })
}
