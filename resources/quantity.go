package resources

import (
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"strings"
)

// maxQuantityBytes bounds the work of parsing. An int64 has 19 digits.
const maxQuantityBytes = 100

// ParseAmount reads a quantity as Kubernetes writes it: a decimal number, then
// optionally an exponent (1e3), a decimal suffix (n, u, m, k, M, G, T, P, E) or
// a binary one (Ki, Mi, Gi, Ti, Pi, Ei). A quantity finer than the resource's
// unit is an error, where Kubernetes would round it up.
func ParseAmount(name, quantity string) (Amount, error) {
	if err := checkName(name); err != nil {
		return Amount{}, err
	}
	units, err := parseUnits(quantity, Fractional(name))
	if err != nil {
		return Amount{}, &Error{Resource: name, Input: quantity, Err: err}
	}
	return Amount{name: name, units: units}, nil
}

func parseUnits(text string, fractional bool) (int64, error) {
	rest, minus := strings.CutPrefix(text, "-")
	if !minus {
		rest = strings.TrimPrefix(rest, "+")
	}
	whole, rest := cutDigits(rest)
	var fraction string
	if after, ok := strings.CutPrefix(rest, "."); ok {
		fraction, rest = cutDigits(after)
	}
	tens, twos, ok := parseSuffix(rest)
	if !ok || len(whole)+len(fraction) == 0 || len(text) > maxQuantityBytes {
		return 0, fmt.Errorf("%w: want a quantity such as 2, 1.5, 500m, 10G or 4Gi", ErrSyntax)
	}
	digits := strings.TrimLeft(whole+fraction, "0")
	switch {
	case digits == "":
		return 0, nil
	case minus:
		return 0, ErrNegative
	case fractional:
		tens += 3
	}
	return scale(digits, tens-len(fraction), twos)
}

func cutDigits(s string) (digits, rest string) {
	rest = strings.TrimLeft(s, "0123456789")
	return s[:len(s)-len(rest)], rest
}

// Each prefix is 1000 times the one before it, or 1024 times.
const (
	smallPrefixes   = "mun"
	decimalPrefixes = "kMGTPE"
	binaryPrefixes  = "KMGTPE"
)

// parseSuffix returns the powers of ten and of two that a suffix stands for.
func parseSuffix(s string) (tens int, twos uint, ok bool) {
	switch {
	case s == "":
		return 0, 0, true
	case len(s) == 1:
		if i := strings.Index(smallPrefixes, s); i >= 0 {
			return -3 * (i + 1), 0, true
		}
		i := strings.Index(decimalPrefixes, s)
		return 3 * (i + 1), 0, i >= 0
	case len(s) == 2 && s[1] == 'i':
		i := strings.IndexByte(binaryPrefixes, s[0])
		return 0, 10 * uint(i+1), i >= 0
	case s[0] == 'e' || s[0] == 'E':
		// ParseInt clamps an exponent beyond 9 bits. Given maxQuantityBytes,
		// the clamped one is still too large or too fine.
		n, err := strconv.ParseInt(s[1:], 10, 9)
		_, rest := cutDigits(s[2:])
		return int(n), 0, rest == "" && !errors.Is(err, strconv.ErrSyntax)
	}
	return 0, 0, false
}

// scale returns digits × 10^tens × 2^twos if that is an int64.
func scale(digits string, tens int, twos uint) (int64, error) {
	if 0 <= tens && len(digits)+tens <= 18 {
		n, _ := strconv.ParseInt(digits, 10, 64) // 18 digits always fit
		for range tens {
			n *= 10
		}
		if n>>(63-twos) != 0 {
			return 0, ErrOverflow
		}
		return n << twos, nil
	}
	n, _ := new(big.Int).SetString(digits, 10)
	n.Lsh(n, twos)
	power := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(max(tens, -tens))), nil)
	if tens >= 0 {
		n.Mul(n, power)
	} else if _, rest := n.QuoRem(n, power, new(big.Int)); rest.Sign() != 0 {
		return 0, ErrPrecision
	}
	if !n.IsInt64() {
		return 0, ErrOverflow
	}
	return n.Int64(), nil
}

// Quantity returns the quantity in a form that [ParseAmount] and Kubernetes
// read back exactly, such as "2", "500m" or "4Gi". A bad value gives "invalid".
func (a Amount) Quantity() string {
	switch {
	case a.flaw != sound:
		return "invalid"
	case !Fractional(a.name):
		return abbreviate(a.units)
	case a.units%milliPerWhole != 0:
		return strconv.FormatInt(a.units, 10) + "m"
	}
	return strconv.FormatInt(a.units/milliPerWhole, 10)
}

// abbreviate returns the shortest exact spelling of n. Small numbers tend to
// be counts, which read better as 1024 than as 1Ki.
func abbreviate(n int64) string {
	best := strconv.FormatInt(n, 10)
	if n < 10_000 {
		return best
	}
	try := func(base int64, prefixes, tail string) {
		for m, i := n, 0; m%base == 0; i++ {
			m /= base
			if s := strconv.FormatInt(m, 10) + prefixes[i:i+1] + tail; len(s) < len(best) {
				best = s
			}
		}
	}
	try(1024, binaryPrefixes, "i")
	try(1000, decimalPrefixes, "")
	return best
}
