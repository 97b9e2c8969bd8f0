// Package enum names the values of small integer types. A list of names is
// indexed by value, and is empty where a value has none.
package enum

import (
	"fmt"
	"slices"
)

// String returns a value's name, or else its type and number.
func String[E ~uint8](names []string, value E) string {
	if int(value) < len(names) && names[value] != "" {
		return names[value]
	}
	return fmt.Sprintf("%T(%d)", value, uint8(value))
}

// Marshal returns a value's name. Only zero may have none, and is then empty.
func Marshal[E ~uint8](names []string, value E) ([]byte, error) {
	if int(value) >= len(names) || value != 0 && names[value] == "" {
		return nil, fmt.Errorf("%s has no name", String(names, value))
	}
	return []byte(names[value]), nil
}

// Unmarshal reads what Marshal wrote. Otherwise it leaves the value alone, and returns an error that wraps cause.
func Unmarshal[E ~uint8](names []string, text []byte, value *E, cause error) error {
	i := slices.Index(names, string(text))
	if i < 0 || i > 0 && len(text) == 0 {
		return fmt.Errorf("%T %.80q: %w", *value, text, cause)
	}
	*value = E(i)
	return nil
}
