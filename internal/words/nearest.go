package words

import "strings"

// Nearest returns the known word that a mistyped one most resembles in any letter case, or "" if none is close.
func Nearest(typed string, known []string) string {
	const longest = 64
	if len(typed) > longest {
		return ""
	}
	typed = strings.ToLower(typed)
	nearest := ""
	least := len(typed)/3 + 2
	for _, candidate := range known {
		lower := strings.ToLower(candidate)
		d := distance(typed, lower)
		if len(typed) > 3 && strings.Contains(lower, typed) {
			d = min(d, len(typed)/3+1)
		}
		if d < least {
			nearest = candidate
			least = d
		}
	}
	return nearest
}

// distance counts the insertions, deletions and substitutions that turn a into b.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			above := row[j+1]
			row[j+1] = min(diagonal, row[j]+1, above+1)
			diagonal = above
		}
	}
	return row[len(b)]
}
