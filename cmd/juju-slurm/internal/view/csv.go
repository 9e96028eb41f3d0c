package view

import (
	"encoding/csv"
	"fmt"
	"io"
	"regexp"
)

// WriteCSV writes records, whose names must have been through [textCell].
func WriteCSV(w io.Writer, records [][]string) error {
	if err := csv.NewWriter(w).WriteAll(records); err != nil {
		return fmt.Errorf("cannot write %s: %w", CSV, err)
	}
	return nil
}

var (
	startsWithLetter = regexp.MustCompile(`^(\pL|$)`)
	// convertible has the names that start with a letter, and that a spreadsheet still takes for a date or a truth value,
	// in English or another of the languages of western Europe.
	convertible = regexp.MustCompile(`(?i)^(` +
		`(jan|ene|gen|feb|f[eé]v|m[aä]r|mrz|mrt|a[pbv]r|ma[yijg]|mei|ju[nli]|giu|lug|aug|ago|ao[uû]|se[pt]|o[ckut]t|nov|d[eéi][czs])` +
		`(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember|uar|ruar|z|i|v|r|s|n|l)?[ ./-]*\d[\d ,./-]*` +
		`|true|false|wahr|falsch|vrai|faux|verdadero|falso|vero|waar|onwaar)$`)
	// A spreadsheet that splits at semicolons finds a new cell in the middle of a name.
	laterFormula = regexp.MustCompile(`;([ "]*[=+@-])`)
)

// textCell puts an apostrophe before a name that a spreadsheet would take for a formula, a number, a date or a truth value.
// Quotes would not do, since they are gone before it looks.
func textCell(name string) string {
	name = laterFormula.ReplaceAllString(clean(name), ";'$1")
	if !startsWithLetter.MatchString(name) || convertible.MatchString(name) {
		return "'" + name
	}
	return name
}
