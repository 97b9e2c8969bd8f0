package resources

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

func parseList(text string) (list, error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	var amounts []Amount
	for item := range strings.SplitSeq(text, ",") {
		name, quantity, ok := strings.Cut(item, "=")
		if !ok {
			return nil, &Error{Input: text, Err: fmt.Errorf("%w: want name=quantity, separated by commas", ErrSyntax)}
		}
		a, err := ParseAmount(strings.TrimSpace(name), strings.TrimSpace(quantity))
		if err != nil {
			return nil, err
		}
		amounts = append(amounts, a)
	}
	return newList(amounts)
}

func listFromMap(quantities map[string]string) (list, error) {
	var amounts list
	for _, name := range slices.Sorted(maps.Keys(quantities)) {
		a, err := ParseAmount(name, quantities[name])
		if err != nil {
			return nil, err
		}
		amounts = append(amounts, a)
	}
	return amounts, nil
}

func (l list) String() string {
	items := make([]string, len(l))
	for i, a := range l {
		items[i] = a.String()
	}
	return strings.Join(items, ", ")
}

func (l list) marshalJSON() ([]byte, error) {
	quantities := make(map[string]string, len(l))
	for _, a := range l {
		quantities[a.name] = a.Quantity()
	}
	return json.Marshal(quantities)
}

// listFromJSON reads tokens, since decoding into a map would hide a repeated name.
func listFromJSON(data []byte) (list, error) {
	malformed := &Error{Input: string(data), Err: fmt.Errorf("%w: want a JSON object of quantities", ErrSyntax)}
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.UseNumber()
	if open, err := dec.Token(); err != nil || open != json.Delim('{') || !json.Valid(data) {
		return nil, malformed
	}
	var amounts []Amount
	for dec.More() {
		key, _ := dec.Token() // valid JSON has no bad token
		value, _ := dec.Token()
		switch value.(type) {
		case string, json.Number:
		default:
			return nil, malformed
		}
		a, err := ParseAmount(fmt.Sprint(key), fmt.Sprint(value))
		if err != nil {
			return nil, err
		}
		amounts = append(amounts, a)
	}
	return newList(amounts)
}

// MarshalText returns the same as String, or nothing for the zero Amount.
func (a Amount) MarshalText() ([]byte, error) {
	if a == (Amount{}) {
		return nil, nil
	}
	return []byte(a.String()), a.check()
}

// UnmarshalText reads one amount, such as "cpu=500m". On an error a is unchanged.
func (a *Amount) UnmarshalText(text []byte) error {
	amounts, err := parseList(string(text))
	switch {
	case err != nil:
		return err
	case len(amounts) > 1:
		return &Error{Input: string(text), Err: fmt.Errorf("%w: want one name=quantity", ErrSyntax)}
	case len(amounts) == 0:
		*a = Amount{}
	default:
		*a = amounts[0]
	}
	return nil
}

// MarshalText returns the same as String.
func (v Vector) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText reads what [Parse] reads. On an error v is unchanged.
func (v *Vector) UnmarshalText(text []byte) error {
	parsed, err := Parse(string(text))
	if err == nil {
		*v = parsed
	}
	return err
}

// MarshalJSON returns an object of quantities, such as {"cpu":"500m"}.
func (v Vector) MarshalJSON() ([]byte, error) { return v.amounts.marshalJSON() }

// UnmarshalJSON reads an object whose values are quantities or numbers. On an
// error, and for null, v is unchanged.
func (v *Vector) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	parsed, err := vectorOf(listFromJSON(data))
	if err == nil {
		*v = parsed
	}
	return err
}

// MarshalText returns the same as String.
func (l Limit) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// UnmarshalText reads what [ParseLimit] reads. On an error l is unchanged.
func (l *Limit) UnmarshalText(text []byte) error {
	parsed, err := ParseLimit(string(text))
	if err == nil {
		*l = parsed
	}
	return err
}

// MarshalJSON returns an object of quantities, such as {"gpu":"0"}.
func (l Limit) MarshalJSON() ([]byte, error) { return l.bounds.marshalJSON() }

// UnmarshalJSON reads an object whose values are quantities or numbers. On an
// error, and for null, l is unchanged.
func (l *Limit) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	parsed, err := limitOf(listFromJSON(data))
	if err == nil {
		*l = parsed
	}
	return err
}
