// Package sampletest serves the tests of the samples in testdata/formats, which every later version must read.
package sampletest

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
)

// Uncovered lists, as Type.Field, the exported fields in and beneath T that are zero in
// all the samples. It leaves out those that JSON does, and what lies beneath a listed one.
func Uncovered[T any](samples ...T) []string {
	covered := map[string]bool{}
	for _, sample := range append(slices.Clip(samples), *new(T)) {
		visit(reflect.ValueOf(sample), covered)
	}
	maps.DeleteFunc(covered, func(_ string, is bool) bool { return is })
	return slices.Sorted(maps.Keys(covered))
}

func visit(v reflect.Value, covered map[string]bool) {
	switch v.Kind() {
	case reflect.Pointer:
		visit(v.Elem(), covered)
	case reflect.Slice, reflect.Map:
		for _, item := range v.Seq2() {
			visit(item, covered)
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() && field.Tag.Get("json") != "-" {
				name := v.Type().Name() + "." + field.Name
				covered[name] = covered[name] || !value.IsZero() && (value.Kind() != reflect.Slice || value.Len() > 0)
				visit(value, covered)
			}
		}
	}
}

// Kept returns an error that names each value of a JSON sample which is not in
// the same place of what was written. Objects may have gained keys.
func Kept(sample, written []byte) error {
	var want, got any
	if err := errors.Join(json.Unmarshal(sample, &want), json.Unmarshal(written, &got)); err != nil {
		return err
	}
	return kept("", want, got)
}

func kept(path string, want, got any) (err error) {
	switch want := want.(type) {
	case map[string]any:
		if got, ok := got.(map[string]any); ok {
			for _, key := range slices.Sorted(maps.Keys(want)) {
				err = errors.Join(err, kept(path+"."+key, want[key], got[key]))
			}
			return err
		}
	case []any:
		if got, ok := got.([]any); ok && len(got) == len(want) {
			for i := range want {
				err = errors.Join(err, kept(fmt.Sprintf("%s[%d]", path, i), want[i], got[i]))
			}
			return err
		}
	default:
		if want == got {
			return nil
		}
	}
	return fmt.Errorf("%s was %#v and is %#v", path, want, got)
}
