package yamlin

import (
	"fmt"
	"slices"
	"strings"
)

// Suggest returns the known word that word is likely a misspelling of.
func Suggest(word string, known []string) (string, bool) {
	return Nearest(word, known, min(1+len(word)/4, 3))
}

// Nearest returns the known word that takes the fewest edits to reach, if that
// is at most maxEdits. Letter case does not count.
func Nearest(word string, known []string, maxEdits int) (string, bool) {
	word = strings.ToLower(word)
	best := ""
	for _, k := range known {
		// A word of which nothing is left is not a misspelling.
		most := min(maxEdits, len(k)-1)
		if edits := distance(word, strings.ToLower(k), most); edits <= most {
			best, maxEdits = k, edits-1
		}
	}
	return best, best != ""
}

// Hint tells the writer of an unknown word what to write instead.
func Hint(word string, known []string) string {
	if meant, ok := Suggest(word, known); ok {
		return fmt.Sprintf("did you mean %q?", meant)
	}
	return "want one of " + strings.Join(known, ", ")
}

// distance counts the insertions, deletions, changes and swaps of neighbours
// that turn a into b. It gives up once the count must be above most.
func distance(a, b string, most int) int {
	if max(len(a)-len(b), len(b)-len(a)) > most {
		return most + 1
	}
	// row[j] is the distance from a[:i] to b[:j]. The other two are for a[:i-1] and a[:i-2].
	width := len(b) + 1
	cells := make([]int, 3*width)
	row, above, twoAbove := cells[:width], cells[width:2*width], cells[2*width:]
	for i := range len(a) + 1 {
		row, above, twoAbove = twoAbove, row, above
		for j := range row {
			switch {
			case i == 0 || j == 0:
				row[j] = i + j
			case a[i-1] == b[j-1]:
				row[j] = above[j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				row[j] = 1 + min(above[j], row[j-1], twoAbove[j-2])
			default:
				row[j] = 1 + min(above[j], row[j-1], above[j-1])
			}
		}
		if slices.Min(row) > most {
			return most + 1
		}
	}
	return row[len(b)]
}
